"""What Prefect's own UI shows of us, and keeps."""

import json
import subprocess

import httpx
import pytest
from playwright.sync_api import expect
from support.browser import CHROMIUM, launched, press
from support.clouds.sshd import USER, Ssh
from support.project import cost
from support.server import wait_until
from support.up import Up

from prefect_evo.blocks import E2bProvider
from prefect_evo.flows.optimize import optimize


def saved(up, name):
    return up.get(f"/block_types/slug/pevo-ssh-provider/block_documents/name/{name}?include_secrets=true")


def save_as_the_last_release_did(up):
    """Its form offered a choice between a key and none."""
    kind = up.get("/block_types/slug/pevo-ssh-provider")["id"]
    (schema,) = up.post("/block_schemas/filter", block_schemas={"block_type_id": {"any_": [kind]}})
    key = schema["fields"]["properties"].pop("private_key")
    schema["fields"]["properties"]["private_key"] = {"anyOf": [key, {"type": "null"}], "default": None}
    old = up.post("/block_schemas/", fields=schema["fields"], block_type_id=kind)["id"]
    data = {"hosts": ["box"], "private_key": "THE-OLD-KEY"}
    up.post("/block_documents/", name="old", data=data, block_schema_id=old, block_type_id=kind)
    return old


@pytest.mark.skipif(not CHROMIUM, reason="it needs chromium")
def test_a_block_is_made_edited_and_used_and_switches_outlast_a_restart(offline, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    up = Up(offline)
    old = save_as_the_last_release_did(up)
    (request,) = up.post("/automations/filter", automations={"name": {"any_": ["pevo: optimize on request"]}})
    auth = tuple(up.auth.split(":"))
    httpx.patch(
        f"{up.url}/automations/{request['id']}", json={"enabled": False}, auth=auth
    ).raise_for_status()
    up.interrupt()

    up = Up(offline)
    assert saved(up, "old")["block_schema_id"] != old
    httpx.delete(f"{up.url}/block_schemas/{old}", auth=auth)  # After a real upgrade it is not the newest.
    assert [one["name"] for one in up.post("/automations/filter") if not one["enabled"]] == [request["name"]]
    assert up.get("/deployments/name/nightly/nightly")["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    with Ssh(offline.outside / "cloud") as host, launched() as browser:
        page, home = up.logged_in(browser), up.url.removesuffix("/api")
        page.goto(f"{home}/blocks/catalog/pevo-ssh-provider/create")
        fields = page.locator("form").get_by_role("textbox")
        expect(page.get_by_text("Host keys (Optional)")).to_be_visible(timeout=60_000)
        expect(page.locator(f'img[src="{home}/pevo-logo.svg"]').first).to_be_visible()
        fields.nth(0).fill("new")
        fields.nth(2).fill(json.dumps([f"{USER}@127.0.0.1:{host.sshd.port}"]))
        fields.nth(4).fill(json.dumps([host.host_key.strip()]))
        key = (offline.outside / "cloud/key").read_text()
        fields.nth(3).fill(key.replace("\n", " "))  # As a paste comes out.
        with page.expect_response("**/block_documents/"):
            page.get_by_role("button", name="Create").click()
        for name in ("old", "new"):
            before = saved(up, name)
            page.goto(f"{home}/blocks/block/{before['id']}/edit")
            page.get_by_placeholder(".cache/pevo/sandboxes").fill("elsewhere")
            with page.expect_response(lambda response: response.request.method == "PATCH"):
                page.get_by_role("button", name="Save").click()
            after = saved(up, name)["data"]
            assert (after["folder"], after["private_key"]) == ("elsewhere", before["data"]["private_key"])
        check = subprocess.run(
            ["pevo", "provider", "check", "block:pevo-ssh-provider/new"], capture_output=True
        )
        assert check.returncode == 0 and (host.sshd.home / "elsewhere").is_dir(), check.stderr
        page = up.page(browser, f"{up.dashboard_url}#view=steering")
        page.get_by_label("Backend").fill("block:pevo-ssh-provider/new")
        press(page, "Apply")
        expect(page.locator("#notice")).to_have_text("Saved in pevo.toml, for the next run.")
        assert offline.json("config", "get", "search.backend") == "block:pevo-ssh-provider/new"
    assert httpx.get(f"{home}/pevo-logo.svg").text.startswith("<svg")
    labels = {name: field["title"] for name, field in E2bProvider.model_json_schema()["properties"].items()}
    assert (labels["api_key"], labels["memory_mb"]) == ("API key", "Memory (MB)")
    up.interrupt()


def test_a_runs_log_has_each_verdict_once_the_gain_and_why_it_stopped(project, server):
    project.init()
    project.optimize(cost(90), cost(95))
    run = project.json("status")["run"]["flow_run"]
    log = wait_until(lambda: "Stopped:" in (text := "\n".join(server.logs(run))) and text)
    assert "Gain: 10%" in log and log.count("worse than exp-0001") == 1


def test_a_wrong_repo_is_explained_without_a_traceback(project, server):
    state = optimize("/no/such/repo", return_state=True)
    assert state.is_failed() and state.message.startswith("There is no folder /no/such/repo")
    log = wait_until(lambda: "\n".join(server.logs(str(state.state_details.flow_run_id))))
    assert not any(word in log for word in ("git init", "PevoError", "Traceback"))


def test_a_cancelled_run_shows_nothing_as_failed_and_says_that_the_next_carries_on(project, server):
    project.init(
        benchmark='[ "$EVO_EXPERIMENT_ID" != exp-0001 ] || { touch "$OUT/held"; sleep 600; }; python bench.py'
    )
    process = project.spawn("optimize", "--agent", project.agent(cost(90)), "--experiments", 1)
    wait_until((project.outside / "held").exists)
    run = project.json("status")["run"]["flow_run"]
    server.post(f"/flow_runs/{run}/set_state", state={"type": "CANCELLING"})
    process.wait(120)
    states = wait_until(
        lambda: (
            (found := {task["name"]: task["state_name"] for task in server.task_runs(run)}).get(
                "benchmark exp-0001"
            )
            not in (None, "Pending", "Running")
            and not {"Running", "Pending"} & {*found.values()}
            and found
        )
    )
    assert (states["edit exp-0001"], states["benchmark exp-0001"]) == ("Completed", "Cancelled")
    assert {*states.values()} == {"Completed", "Cancelled"}
    assert "the next run carries on" in (log := "\n".join(server.logs(run))) and "Traceback" not in log
