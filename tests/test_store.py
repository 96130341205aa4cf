"""What a release stored opens in every later one."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

from prefect_evo.core.store.database import FORMAT

DUMPS = Path(__file__).parent / "formats"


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


def test_a_later_format_is_refused_and_left_alone(bare):
    restore(bare, f"PRAGMA user_version = {FORMAT + 1};")
    before = bare.stored_bytes()
    assert "upgrade prefect-evo" in bare.refused("status")
    assert bare.stored_bytes() == before
