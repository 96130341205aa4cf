"""What a release stored opens in every later one."""

import contextlib
import json
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from prefect_evo.study.database import FORMAT

DUMPS = Path(__file__).parents[1] / "formats"


def restore(project, script):
    (project.root / ".git/pevo/studies/default").mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(project.root / ".git/pevo/store.sqlite")) as db:
        db.executescript(script)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_format_opens_whole(bare, version):
    restore(bare, (DUMPS / f"{version}.sql").read_text())
    bare.init()
    status = bare.json("status")
    assert [(one["status"], one["score"]) for one in status["experiments"]] == [
        ("kept", 90),
        ("discarded", 95),
        ("rejected", None),
    ]
    assert (status["headline"]["gain"], status["spent"], status["run"]["stop"]) == (
        10,
        {"tokens": 100, "dollars": 0.5},
        "count",
    )
    best = bare.json("show", "best", "--holdout")
    assert (best["holdout"], best["tasks"], best["metrics"], best["gates"][0]["tests"]) == (
        90,
        {"a": 90},
        {"memory": 7},
        1,
    )
    assert [run["purpose"] for run in best["measurements"]] == [
        "screen",
        "confirm",
        "holdout",
        "headline",
        "headline",
    ]
    assert "On exp-0002 task a: Too costly" in bare.json("scratchpad")["brief"]
    assert bare.json("gate", "list")[-1]["name"] == "tidy"
    bare.ok("direct", "The tables of later formats can be written")
    if version >= 2:
        assert bare.json("directives")[0]["state"] == "acknowledged"
        assert "In codex: It worked on exp-0002." in bare.json("scratchpad")["brief"]
        assert [one["id"] for one in bare.json("frontier")] == ["baseline"]
        assert bare.json("restore", "1")["restored"] == ["exp-0001"]
    assert bare.json("show", "3")["merged"] == ("exp-0001" if version >= 3 else None)
    assert best["measurements"][0]["cpu_seconds"] == (0.02 if version >= 5 else None)
    assert (status["experiments"][1]["estimate"] or {}).get("pairs") == (5 if version >= 5 else None)
    assert bool(status["time"]) == ("agents and models 50%" in bare.ok("status").out) == (version >= 7)


def test_a_later_format_is_refused_and_left_alone(bare):
    restore(bare, f"PRAGMA user_version = {FORMAT + 1};")
    before = bare.stored_bytes()
    assert "upgrade prefect-evo" in bare.refused("status")
    assert bare.stored_bytes() == before


def test_a_whole_stored_study_is_read_extended_and_shipped(project):
    stored = DUMPS / "study-3"
    history = (stored / "repo.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--force", "--quiet"], input=history, check=True)
    project.git("reset", "-q", "--hard")
    restore(project, (stored / "store.sql").read_text())
    shutil.copytree(stored / "evidence", project.root / ".git/pevo/studies/default", dirs_exist_ok=True)

    status, then = project.json("status"), json.loads((stored / "status.json").read_text())
    assert [
        {key: new[key] for key in old} for new, old in zip(status["experiments"], then, strict=True)
    ] == then
    assert project.json("show", "best")["merged"] == "exp-0002"
    assert project.json("logs", "best")["attempt-1/benchmark.exp-0003.log"] == "30\n"
    assert project.json("report")["holdout"] == {"baseline": 100, "score": 30}
    (extended,) = project.optimize("echo 5 > a")
    assert (extended["epoch"], extended["parent"], extended["score"]) == (1, "exp-0003", 25)
    assert "A remark" in project.brief(5)
    assert project.json("ship")["headline"]["gain"] == 75
