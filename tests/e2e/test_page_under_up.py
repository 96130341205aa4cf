"""A run that the page of `pevo up` starts, steered there and in Prefect's UI, in a real Chromium."""

import pytest
from playwright.sync_api import expect
from support.browser import press
from support.project import cost
from support.server import wait_until
from support.up import Up

HELD = f'until [ -e "$OUT/go-$N" ]; do sleep 0.1; done; {cost("$((100 - N))")}'


@pytest.fixture
def study(offline, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(offline.outside / "prefect"))
    offline.init("--no-check", "--agent", offline.agent(otherwise=HELD))
    offline.ok("config", "set", "search.parallel", 1)
    return offline


def start(study, page, experiments):
    """Return the flow run's id, once an agent is at work."""
    calls = len(study.lines("calls"))
    page.get_by_label("Number of experiments").fill(str(experiments))
    press(page, "Start")
    wait_until(lambda: len(study.lines("calls")) > calls)
    return study.json("status")["run"]["flow_run"]


def choose_in_prefect(up, ui, flow_run, item, confirmation):
    ui.goto(f"{up.url.removesuffix('/api')}/v2/runs/flow-run/{flow_run}")
    ui.get_by_role("button", name="Open menu").first.click()
    ui.get_by_role("menuitem", name=item, exact=True).click()
    with ui.expect_response(lambda response: response.url.endswith(("/set_state", "/resume"))):
        press(ui, confirmation)


def reaches(up, flow_run, state):
    wait_until(lambda: up.flow_run(flow_run)["state_name"] == state)


def test_pause_resume_and_cancel_agree_in_both_uis(study, chromium):
    up = Up(study)
    page, ui = up.page(chromium, up.dashboard_url), up.logged_in(chromium)
    activity, header = page.locator("#activity"), page.locator("header")
    flow_run = start(study, page, 5)

    choose_in_prefect(up, ui, flow_run, "Pause", "Pause Flow Run")
    expect(activity).to_have_text("Paused")
    reaches(up, flow_run, "Paused")
    (study.outside / "go-1").touch()
    expect(header).to_contain_text("1 of 5 experiments")
    assert study.json("status")["paused"] and study.lines("calls") == ["exp-0001"]
    choose_in_prefect(up, ui, flow_run, "Resume", "Resume")
    expect(activity).to_have_text("Running")
    (study.outside / "go-2").touch()
    expect(header).to_contain_text("2 of 5 experiments")
    wait_until(lambda: len(study.lines("calls")) == 3)

    press(page, "Pause")
    reaches(up, flow_run, "Paused")
    press(page, "Resume")
    reaches(up, flow_run, "Running")
    press(page, "Pause")
    reaches(up, flow_run, "Paused")
    choose_in_prefect(up, ui, flow_run, "Cancel", "Cancel Flow Run")
    expect(activity).to_have_text("Idle")
    reaches(up, flow_run, "Cancelled")
    status = study.json("status")
    assert (status["run"]["number"], status["counts"]) == (1, {"kept": 2, "interrupted": 1})
    assert page.get_by_role("alert").count() == 0
    assert not [one for one in study.survivors() if str(study.outside / "agent") in one.argv]

    flow_run = start(study, page, 1)
    choose_in_prefect(up, ui, flow_run, "Pause", "Pause Flow Run")
    expect(activity).to_have_text("Paused")
    (study.outside / "go-4").touch()
    press(page, "Stop")
    reaches(up, flow_run, "Completed")

    nightly = up.get("/deployments/name/nightly/nightly")["id"]
    flow_run = up.post(f"/deployments/{nightly}/create_flow_run", parameters={"repo": str(study.root)})["id"]
    wait_until(lambda: len(study.lines("calls")) == 5)
    choose_in_prefect(up, ui, flow_run, "Pause", "Pause Flow Run")
    expect(activity).to_have_text("Paused")
    (study.outside / "go-5").touch()
    press(page, "Stop")
    reaches(up, flow_run, "Completed")
    page.close()
    ui.close()
    up.interrupt()


def test_a_failure_shows_and_ctrl_c_cancels_what_the_page_started(study, chromium, monkeypatch):
    hold = '[ ! -e "$OUT/hold" ] || { touch "$OUT/held"; sleep 600; }'
    study.ok("config", "set", "benchmark", f"{hold}; python bench.py")
    agent = study.json("config", "get", "search.agent")
    study.ok("config", "set", "search.agent", "tuner")
    up = Up(study)
    page = up.page(chromium, up.dashboard_url)
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("Fix: ")

    study.ok("config", "set", "search.agent", agent)
    (study.outside / "go-1").touch()
    flow_run = start(study, page, 3)
    wait_until(lambda: len(study.lines("calls")) == 2)
    study.commit({"README": "The branch moves, so ship measures it."})
    (study.outside / "hold").touch()
    press(page, "Ship exp-0001")
    wait_until((study.outside / "held").exists)
    page.close()
    up.interrupt()
    assert study.json("status")["run"]["stop"] == "interrupted"

    monkeypatch.chdir(moved := study.root.rename(study.outside / "moved"))
    up = Up(study)
    assert up.get("/deployments/name/optimize/optimize")["parameters"] == {"repo": str(moved)}
    assert up.flow_run(flow_run)["state_name"] == "Cancelled"
    assert [run["state_name"] for run in up.flow_runs("ship")] == ["Cancelled"]
    up.interrupt()
