"""`pevo report`, in each format."""

import csv
import re
import subprocess

import pytest
from support.project import BREAK, cost

ODD = '=HYPERLINK("http://x") | <script>alert(1)</script> ![a](http://x) é'


@pytest.fixture
def study(bare):
    bare.init("--holdout", "python bench.py again")
    for edit, idea in (
        (cost(90), ODD),
        (f"{cost(1)}; {BREAK}", "Break it"),
        (cost(95), "-1"),
        (cost(60), "Last"),
    ):
        bare.verdict(bare.new(edit, f"--hypothesis={idea}")["id"])
    return bare


def test_it_tells_the_gain_the_steps_the_failures_and_how_to_reproduce_it(study, monkeypatch):
    text = study.ok("report").out
    assert all(
        part in text for part in ("Gain: 40%", "From 100 to 60", "gate gate-1 exited", "worse than exp-0001")
    )
    opening = text.partition("\n\n")[0]
    assert all(part in opening for part in ("Gain: 40%", "Behaviour: Gates only", "Risks: ", "Cost: "))
    assert "+COST = 60" in text and "test_double" in text
    report = study.json("report")
    assert [(step["id"], step["gain"]) for step in report["steps"]] == [("exp-0001", 10), ("exp-0004", 30)]
    monkeypatch.setenv("EVO_EXPERIMENT_ID", "any")
    for name, score in (("baseline", "100"), ("best", "60")):
        assert subprocess.check_output(report["reproduce"][name], shell=True, text=True).split()[-1] == score
    assert "choose one of" in study.refused("report", "--format", "pdf")
    monkeypatch.setenv("PEVO_WORKTREE", "an agent's")
    assert study.json("report")["holdout"] == {"baseline": None, "score": None}


def test_agents_text_stays_text_in_every_format(study):
    for name in ("r.CSV", "r.html", "r.md"):
        study.ok("report", "-o", study.outside / name)
    with (study.outside / "r.CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["hypothesis"] for row in rows[1:]] == [f"'{ODD}", "Break it", "'-1", "Last"]
    assert (rows[1]["score"], rows[1]["on_best_path"]) == ("90.0", "True")
    page, markdown = ((study.outside / name).read_text() for name in ("r.html", "r.md"))
    assert "<script>" not in page + markdown and "&lt;script&gt;" in page
    assert "+COST = 60" in page.partition("<noscript>")[2].partition("</noscript>")[0]
    assert "```diff\n" in markdown and "+COST = 60" in markdown
    assert all(
        url.startswith("data:") for url in re.findall(r'<(?:script|link) [^>]*(?:src|href)="(.*?)"', page)
    )
    assert "](" not in markdown and " \\| " in markdown


def test_the_flow_keeps_it_as_an_artifact(study, server):
    study.ok("report", "--publish")
    run = server.flow_runs("report")[-1]["id"]
    (artifact,) = server.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}})
    assert artifact["key"].endswith("-report") and "Gain: 40%" in artifact["data"]
