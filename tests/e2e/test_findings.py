"""Findings and held wins, as every result shows them, and `pevo accept`."""

import json

import pytest
from support.held import MEMORY, hold, stored, with_findings
from support.project import BREAK, cost

from prefect_evo.findings import Finding, State
from prefect_evo.outcome import Outcome
from prefect_evo.report.artifacts import artifacts_of
from prefect_evo.report.events import finished_event
from prefect_evo.report.findings import review_of
from prefect_evo.report.summary import summarize
from prefect_evo.study.records import Acceptance, Epoch, Run, ended


def judged(project, *scores):
    return [project.verdict(project.new(cost(score))["id"]) for score in scores]


@pytest.fixture
def study(bare):
    bare.commit({"hidden.py": "import solution\nprint(solution.COST + 7000)\n"})
    bare.init("--no-check", "--holdout", "python -S hidden.py", benchmark="python -S bench.py")
    judged(bare, 90, 70, 60)
    return bare


def results(project, name):
    """Each text in which a person reads of the best experiment, which is `name`."""
    shipped = project.json("ship", "--as-is")
    commands = ["status"], ["show", name], ["run", name], ["report"], ["report", "--format=markdown"]
    return [*(project.run(*one).out for one in commands), project.ok("ship", "--as-is").out, shipped["text"]]


def calibrate(project, **changes):
    with stored(project) as opened:
        opened.change(Epoch, {"number": 1}, calibration=opened.epoch().calibration | changes)


def test_every_result_has_the_same_findings_and_opens_with_a_check_that_could_not_run(study):
    calibrate(study, flaky={"gate gate-1": ["test_double"]})
    own = Finding("signs", State.NOTE, "it reads a clock", step="exp-0001")
    with_findings(study, 1, own, Finding("time", State.NOTE, "OUTDATED"))
    with_findings(study, 2, Finding("probe", State.NOT_RUN, "the probe crashed", step="exp-0002"))
    with_findings(
        study,
        3,
        Finding("time", State.NOTE, "it starts slower"),
        Finding("signs", State.PASSED, "it adds no sign", step="exp-0003"),
        Finding("verifier", State.NOT_RUN, "no model read it", unset=True),
    )
    for text in results(study, "exp-0003"):
        assert "1 check could not run: probe" in text.splitlines()[0]
        for said in ("gate-1 is flaky", "exp-0001: it reads a clock.", "exp-0002: the probe crashed."):
            assert text.count(said) == 1
        assert "exp-0003: it starts slower." in text and "OUTDATED" not in text
        assert "no model read it" in text.partition("Not checked")[2]
    status, shipped = study.json("status"), study.json("ship", "--as-is")
    assert shipped["caveats"][:-1] == status["caveats"] and status["not_run"] == ["probe"]
    assert {"check": "signs", "text": "it adds no sign", "state": "passed"} in status["best"]["findings"]
    assert status["best"]["caveats"] == ["it starts slower"]


def test_a_check_that_did_not_run_takes_nothing_back_and_ships_own_run_makes_up_for_it(study):
    with_findings(study, 1, Finding("time", State.NOTE, "it starts slower"))
    for number in (2, 3):
        unread = Finding("verifier", State.NOT_RUN, "it was not read", step=f"exp-000{number}")
        with_findings(study, number, Finding("time", State.NOT_RUN, "it was not timed"), unread)
    with stored(study) as opened:
        plain = review_of(opened, opened.best())
        at_ship = review_of(opened, opened.best(), [Finding("verifier", State.PASSED, "it was read")])
    times = ["exp-0001: it starts slower.", "exp-0003: it was not timed."]
    assert plain.caveats[-4:] == ["exp-0002: it was not read.", "exp-0003: it was not read.", *times]
    assert (plain.not_run, at_ship.not_run) == (["verifier", "time"], ["time"])
    assert at_ship.caveats == [*plain.caveats[:-4], *times]


def test_every_result_offers_a_held_line_once_with_its_tip_first(study, monkeypatch):
    hold(study, 2, 3)
    with stored(study) as opened:
        run = Run(1, "", {"search": {"experiments": 1}}, None)
        (artifact,) = (one.data for one in artifacts_of(opened, run) if one.key.endswith("-findings"))
        (offer,) = finished_event(opened, summarize(opened)).payload["held"]
    assert (offer["id"], offer["gain"], offer["price"]) == ("exp-0003", 40, [MEMORY.text])
    for text in (*results(study, "exp-0001"), artifact):
        assert "Held: exp-0003, a gain of 40% over the baseline, from 100 to 60" in text
        assert "which is better than exp-0001" in text and "exp-0002 (30%)" in text
        assert text.count(MEMORY.text) == 1 and "pevo accept exp-0003" in text
    status = study.ok("status")
    assert "(1 kept, 2 held)" in status.out and "pevo show exp-0003" in status.err
    assert study.ok("tree").out.count(f"<- its price: {MEMORY.text}") == 2

    verdict = study.run("run", 3)
    assert verdict.code == 3 and verdict.out.startswith("The verdict on exp-0003: held.")
    assert "Only the user may decide" in verdict.out and "To repair it" in verdict.out
    assert "7060" in study.ok("show", 3, "--holdout").out
    monkeypatch.setenv("PEVO_WORKTREE", "an agent's")
    for command in (["status"], ["show", 3], ["report"], ["wait", 3], ["tree"]):
        assert "7060" not in study.ok(*command).out and "7060.0" not in json.dumps(study.json(*command))


def test_a_held_win_ships_only_once_its_owner_has_accepted_it(study, monkeypatch):
    hold(study, 1, 2)
    slow = Finding("time", State.HELD, "it starts slower", step="exp-0003")
    with_findings(study, 3, MEMORY, slow)
    for words in ([], [2], [2, "--as-is"]):
        said = study.refused("ship", *words)
        assert MEMORY.text in said and "pevo accept exp-0002" in said
    assert study.git("branch", "--list", "pevo/*") == ""
    for command in ("status", "report"):
        said = study.ok(command).out
        assert "nothing to ship" not in said and "No change has proved" not in said and slow.text in said

    with monkeypatch.context() as inside:
        inside.setenv("PEVO_WORKTREE", "an agent's")
        assert "own agents cannot" in study.refused("accept", 2)
    accepted = study.ok("accept", 2, "--reason", "We have\nthe memory")
    assert f"Accepted for exp-0002: {MEMORY.text}." in accepted.out
    assert "kept: exp-0001, exp-0002. The best is exp-0002." in accepted.out
    assert "another price: exp-0003" in accepted.out and "default takes exp-0002" in accepted.err
    with stored(study) as opened:
        assert opened.last(Acceptance).reason == "We have the memory"
    assert "nothing to accept" in study.refused("accept", 2)
    assert study.json("accept", 3) == {
        **{"experiment": "exp-0003", "accepted": [slow.text], "released": ["exp-0003"]},
        **{"held": [], "best": "exp-0003"},
    }
    assert study.json("ship", "--as-is")["text"].count(f"{MEMORY.text} (accepted)") == 1
    broken = study.verdict(study.new(f"{cost(10)}; {BREAK}")["id"])
    assert "Only a held win can be accepted" in study.refused("accept", broken["id"])


def test_a_trade_off_does_not_ship_a_held_win_that_it_builds_on(study):
    hold(study, 2)
    with stored(study) as opened:
        opened.update(opened.find("3"), **ended(Outcome.TIE, "a tie"))
    assert "builds on exp-0002, which is held" in study.refused("ship", 3, "--as-is")


def test_the_command_to_accept_names_the_study_if_there_is_another(study):
    hold(study, 3)
    study.init("--study", "other", "--no-check")
    study.ok("new")
    (offer,) = study.json("status", "--study", "default")["held"]
    assert study.json(*offer["accept"].split()[1:])["released"] == ["exp-0003"]


def test_the_kind_of_score_and_the_design_are_shown(offline):
    judged(offline, 90)
    with stored(offline) as opened:
        model = opened.epoch().calibration["benchmark"] | {"noisy": True, "spread": 2, "kind": "speed"}
    calibrate(offline, benchmark=model, design="Edits are compared in up to 9 pairs.")
    for command in ("status", "report"):
        said = offline.ok(command).out
        assert "Kind of score: speed" in said and "up to 9 pairs." in said and "cannot resolve" in said
    assert offline.json("status")["noise"].keys() >= {"resolution", "min_gain", "pairing"}


def test_an_agent_that_reports_no_cost_is_not_shown_as_free(project):
    project.init("--no-check")
    project.optimize(cost(80))
    status = project.json("status")
    assert status["spent"] == {"tokens": 0, "dollars": None}
    unknown = {"tokens": None, "dollars": None}
    assert status["experiments"][0]["spent"] == project.json("show", 1)["spent"] == unknown
    assert status["agents"][0]["dollars"] is None
    assert "Spent: an unknown amount on agents" in project.ok("status").out
    assert "Cost: Price unknown" in project.ok("report").out
