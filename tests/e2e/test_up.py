"""`pevo up`, and each way into it."""

import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support.browser import CHROMIUM, launched
from support.project import cost, git
from support.server import free_port, wait_until
from support.up import Up

from prefect_evo.hooks import buffer

ODD = """{{ 7 * 7 }} $(touch "$OUT/owned") `id` '; {% raw %}"""

pytestmark = pytest.mark.slow


@pytest.fixture
def study(offline, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(offline.outside / "prefect"))
    offline.init("--agent", offline.agent(otherwise=cost("$((80 - N))")))
    offline.ok("config", "set", "search.experiments", 1)
    offline.ok("config", "set", "search.combine", "false")
    return offline


def start_from_the_ui(up):
    with launched() as browser:
        page = up.logged_in(browser)
        page.get_by_role("link", name="Deployments").first.click()
        page.get_by_role("link", name="optimize").first.click()
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_text("Quick run").click()
        with page.expect_response("**/create_flow_run"):
            page.get_by_role("dialog").get_by_role("button", name="Run", exact=True).click()


@pytest.mark.skipif(not CHROMIUM, reason="it needs chromium")
def test_every_way_in(study, monkeypatch):
    other = study.outside / "other"
    git("clone", "-q", str(study.root), str(other), cwd=study.outside)
    shutil.copy(study.root / "pevo.toml", other)
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(other)
        study.ok("config", "set", "automation.nightly", "true")
        study.ok("register")
    up = Up(study, "--nightly", "* * * * *")
    assert "other/default" in up.output and up.auth not in up.output
    dashboard = up.dashboard_url.replace("/?", "/api/studies?")
    assert [one["repo"] for one in httpx.get(dashboard).json()] == [str(study.root), str(other)]

    opened = study.new(cost(90), "-m", ODD)
    for event in ("SessionStart", "PostToolUse", "Stop"):
        study.hook(event, cwd=opened["workspace"])
    assert study.json("wait", "1")["experiments"][0]["status"] == "kept"
    assert "exp-0001: kept" in wait_until(lambda: study.hook("UserPromptSubmit"))
    study.hook("SessionEnd")
    wait_until(lambda: "It worked on exp-0001" in study.json("scratchpad")["brief"])
    assert [run["name"] for run in up.finished("evaluate", 1)] == [f"my repo/default, exp-0001: {ODD}"]

    start_from_the_ui(up)
    wait_until(lambda: study.json("status")["best"]["score"] == 78 and not study.json("status")["running"])
    exports = "\n".join(line for line in up.output.splitlines() if "export" in line)
    command = f"{exports}\nprefect deployment run optimize/optimize -p experiments=2"
    subprocess.run(["sh", "-ec", command], check=True, capture_output=True)
    wait_until(lambda: study.json("status")["best"]["score"] == 76 and not study.json("status")["running"])
    study.ok("config", "set", "automation.on_request", "true")
    study.ok("request")
    wait_until(lambda: study.json("status")["best"]["score"] == 75 and not study.json("status")["running"])
    subprocess.run(["pevo", "optimize"], check=True, capture_output=True)
    assert up.flow_run(study.json("status")["run"]["flow_run"])["tags"] == ["pevo"]

    scheduled = up.finished("nightly", 1)[0]
    assert scheduled["auto_scheduled"] and scheduled["state"]["message"] == "Optimized other/default."
    assert not (study.outside / "owned").exists() and not list(study.outside.glob("prefect/profiles*"))
    up.interrupt()


def test_it_refuses_strangers_survives_its_children_and_ends_them_all(study):
    study.init("--agent", study.agent('until [ -e "$OUT/go" ]; do sleep 0.1; done; ' + cost(90), "sleep 600"))
    up = Up(study)
    assert "running already" in subprocess.run(["pevo", "up"], capture_output=True, text=True).stderr
    assert not up.get("/deployments/name/nightly/nightly")["schedules"][0]["active"]
    auth, url = tuple(up.auth.split(":")), f"{up.url}/flow_runs/count"
    assert httpx.post(url).status_code == httpx.post(f"{up.url}/events", json=[]).status_code == 401
    assert httpx.post(url, auth=auth, headers={"Origin": "http://evil.example"}).status_code == 403
    assert httpx.post(url, auth=auth, headers={"Host": "evil.example"}).status_code == 400
    assert {one.laddr.ip for one in up.child("uvicorn").net_connections() if one.status == "LISTEN"} == {
        "127.0.0.1"
    }

    # Writes that collide in SQLite, from a client that does not try again.
    evaluate = up.get("/deployments/name/evaluate/evaluate")["id"]
    later = {"state": {"type": "SCHEDULED", "state_details": {"scheduled_time": "2100-01-01T00:00Z"}}}
    with ThreadPoolExecutor(3) as clients:
        list(clients.map(lambda _: up.post(f"/deployments/{evaluate}/create_flow_run", later), range(12)))

    up.send("pevo.optimize.requested", repo=ODD)
    up.send("pevo.optimize.requested", repo={"__prefect_kind": "jinja", "template": "{{ 7 * 7 }}"})
    refused = up.finished("optimize", 2)
    assert {run["state_type"] for run in refused} == {"FAILED"} and not (study.outside / "owned").exists()
    assert all("{{ 7 * 7 }}" in run["parameters"]["event"] for run in refused)
    assert any("is not registered" in run["state"]["message"] for run in refused)

    study.ok("config", "set", "automation.on_request", "true")
    study.ok("request")
    wait_until(lambda: study.lines("calls"))
    for word in ("deliver", "prefect_evo.service.serving", "uvicorn"):
        up.child(word).kill()
    study.hook("SessionEnd")
    wait_until(lambda: "The server ended" in up.output and not buffer.size())
    (study.outside / "go").touch()
    assert up.finished("optimize", 3)[2]["state_type"] == "COMPLETED"
    assert [run["state_type"] for run in up.finished("host-event", 1)] == ["COMPLETED"]

    study.ok("request")
    wait_until(lambda: len(study.lines("calls")) == 2)
    up.interrupt()
    assert study.json("status")["counts"] == {"kept": 1, "interrupted": 1}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stop_during_start_up_leaves_nothing(study, how):
    process = study.spawn("up", "--port", free_port())
    wait_until(lambda: any("uvicorn" in one.argv for one in study.survivors()))
    process.send_signal(how)
    assert process.wait(60) == (0 if how == signal.SIGINT else -9)
    wait_until(lambda: not study.survivors(), 30)
    assert "Traceback" not in (study.outside / "output").read_text()


def test_it_joins_the_configured_server_and_keeps_the_users_schedule(project, server):
    project.init()
    for flags in (["--nightly", "30 4 1 1 *"], []):
        process = project.spawn("up", *flags)
        wait_until(lambda: "Ready." in (project.outside / "output").read_text())
        assert not any("uvicorn" in one.argv for one in project.survivors())
        (schedule,) = server.get("/deployments/name/nightly/nightly")["schedules"]
        assert schedule["active"] and schedule["schedule"]["cron"] == "30 4 1 1 *"
        process.terminate()
        assert process.wait(60) == 0
    names = [one["name"] for one in server.post("/automations/filter")]
    assert len(names) == len(set(names)) and "pevo: mark dead runs as Crashed" in names
