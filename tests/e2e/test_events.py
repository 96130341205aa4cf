"""What flows accept from events, and what they show and emit."""

import base64
import json
import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from prefect.automations import Automation
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from support.model import text_of
from support.project import BREAK, cost
from support.server import wait_until

from prefect_evo.errors import PevoError
from prefect_evo.flows.evaluate import evaluate
from prefect_evo.flows.host_event import host_event
from prefect_evo.flows.optimize import optimize

pytestmark = pytest.mark.slow


def event(project, name="e1", **payload):
    return json.dumps({"id": name, "payload": {"repo": str(project.root), **payload}})


def test_a_request_needs_a_registered_repo_and_its_consent_and_picks_no_command(project, server):
    project.init()
    project.init("--agent", project.agent(otherwise=cost("$((100 - N))")))
    project.ok("config", "set", "search.experiments", 2)
    request = event(project, experiments=500, agent='command:touch "$OUT/owned"')
    for flow in (optimize, evaluate):
        with pytest.raises(PevoError, match="not registered"):
            flow(str(project.root), event=request)
    project.ok("register")
    with pytest.raises(PevoError, match="does not take requests"):
        optimize("", event=request)
    project.ok("config", "set", "automation.on_request", "true")
    assert optimize("", event=request)["counts"] == {"kept": 2}
    assert optimize("", event=request, return_state=True).name == "Skipped"
    assert len(project.lines("calls")) == 2 and not (project.outside / "owned").exists()
    for bad in ({"study": "../x"}, {"workspace": "../../x"}, {"conversation": "a/b"}, {"experiments": -1}):
        with pytest.raises(PevoError, match="cannot be used"):
            host_event(event(project, **bad))


def test_a_stop_pays_no_verifier_without_consent(project, server, model):
    project.init("--model", "openai:x")
    opened = project.new(cost(90))
    stop = event(project, workspace="hand-0001")
    assert evaluate("", event=stop, return_state=True).name == "Skipped"
    assert "pevo run" in project.hook("UserPromptSubmit", cwd=opened["workspace"]) and not model.verifications
    project.ok("config", "set", "automation.on_stop", "true")
    assert evaluate("", event=stop)[0]["status"] == "kept" and len(model.verifications) == 1
    assert evaluate("", event=stop, return_state=True).name == "Skipped"
    assert project.hook("Stop") == "", "a verdict must not keep a host going"
    assert "exp-0001: kept" in project.hook("UserPromptSubmit")


def test_a_run_shows_names_artifacts_and_events(project, server):
    project.init()
    odd = "![x](http://127.0.0.1:9/x.png) <img src=x> {braces}"
    agent = f"command:echo '{odd}'; case $PEVO_EXPERIMENT in *1) {cost(90)};; *2) {BREAK};; esac"
    run = project.json("optimize", "--agent", agent, "--experiments", 3, "--parallel", 1)["run"]["flow_run"]
    assert server.flow_run(run)["name"] == "my repo/default, run 1"
    wait_until(lambda: f"exp-0001 from baseline: {odd}" in {task["name"] for task in server.task_runs(run)})
    assert "Finished in state Completed()" not in server.logs(run)[:-1]

    found = server.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}})
    shown = {artifact["key"].rpartition("-")[2]: artifact["data"] for artifact in found}
    assert len(found) == 5 and shown["progress"] == 100 and "+COST = 90" in shown["diff"]
    rows = json.loads(shown["experiments"])
    assert [row["status"] for row in rows] == ["failed", "rejected", "kept"]
    assert rows[0]["hypothesis"] == r"!\[x\] `(http://127.0.0.1:9/x.png)` &lt;img src=x&gt; {braces}"
    assert "image" not in [artifact["type"] for artifact in found]  # The UI would print its whole URL.
    chart = ElementTree.fromstring(base64.b64decode(shown["scores"].partition(",")[2].removesuffix(")")))
    baseline, win = (float(dot.get("cy")) for dot in chart.findall("{*}circle"))
    assert baseline < win

    (finished,) = wait_until(lambda: server.events("pevo.study.finished", project.root))
    assert finished["payload"]["headline"]["gain"] == 10
    verdicts = server.events("pevo.experiment.", project.root)
    assert [one["event"].split(".")[-1] for one in verdicts] == ["kept", "rejected", "failed"]


def test_the_next_run_marks_a_dead_one_as_crashed(project, server):
    project.init()
    process = project.spawn("optimize", "--agent", project.agent("sleep 600"), "--experiments", 1)
    wait_until(lambda: project.lines("calls"))
    dead = project.json("status")["run"]["flow_run"]
    process.send_signal(signal.SIGKILL)
    process.wait()
    project.optimize(cost(90))
    assert server.flow_run(dead)["state_type"] == "CRASHED"


def test_the_notification_in_the_docs_tells_of_a_win(project, server, model):
    page = (Path(__file__).parents[2] / "docs/unattended.md").read_text()
    (example,) = re.findall(r"```python\n(from prefect.automations.*?)```", page, re.S)
    model.edit = lambda request: "Thanks"
    message = {"model": "none", "messages": [{"content": "{{ subject }}. {{ body }}"}]}
    CustomWebhookNotificationBlock(name="wins", url=model.url, json_data=message).save("wins")
    exec(example.replace("slack-webhook", "custom-webhook"), {})
    try:
        project.init()
        project.optimize(cost(90))
        told = text_of(wait_until(lambda: model.requests)[0])
        assert told == "A win in my repo/default. exp-0001 scores 90.0: idea of exp-0001"
    finally:
        Automation.read(name="wins").delete()
