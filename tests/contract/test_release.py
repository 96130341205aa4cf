"""What earlier releases stored still opens whole."""

import contextlib
import json
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from support.project import cost

FORMATS = Path(__file__).parents[1] / "formats"
RELEASE = FORMATS / "release-48520ce"


def restore(bare, release):
    """Give a repository the study that a release made."""
    history = (release / "repo.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--force", "--quiet"], input=history, check=True)
    bare.git("reset", "-q", "--hard")
    shutil.copytree(release / "evidence", bare.root / ".git/pevo/studies/default")
    with contextlib.closing(sqlite3.connect(bare.root / ".git/pevo/store.sqlite")) as db:
        db.executescript((release / "store.sql").read_text())
    return bare


@pytest.fixture
def released(bare):
    return restore(bare, RELEASE)


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return all(holds(*pair) for pair in zip(new, old, strict=True)) if isinstance(old, list) else new == old


def test_its_study_opens_whole_and_gains_outcomes_and_kinds(released):
    status = released.json("status")
    assert holds(status, json.loads((RELEASE / "status.json").read_text()))
    assert [(one["outcome"], one["kind"]) for one in status["experiments"]] == [
        *(("better", "edit"), ("worse", "edit"), ("gate_failed", "edit"), ("out_of_scope", "edit")),
        *(("no_change", "edit"), ("tie", "edit"), ("duplicate", "edit"), ("agent_failed", "edit")),
        *(("better", "manual"), ("better", "merge")),
    ]


def test_its_study_stays_in_its_epoch_is_extended_and_ships(released, server):
    (extended,) = released.optimize("echo 1 > a")
    assert (extended["epoch"], extended["parent"], extended["status"]) == (1, "exp-0010", "kept")
    assert released.json("status")["noise"]["min_gain"] == 0.01
    shipped = released.json("ship")
    assert (shipped["headline"]["baseline_score"], shipped["headline"]["score"]) == (100, extended["score"])


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("min_gain", "2%", None),
        ("probe", "cat a", "probe"),
        ("setup_inputs", "a", "setup_inputs"),
        ("target_file", "b", "the target"),
    ],
)
def test_a_setting_of_which_it_stored_no_digest_still_has_its_effect(released, key, value, reason):
    released.ok("config", "set", key, value)
    started = re.findall("Epoch 2 starts, because (.*) changed", released.ok("new").err)
    assert started == ([reason] if reason else [])


def test_a_study_with_caveats_opens_whole_is_extended_and_ships(project):
    release = FORMATS / "release-51e697b"
    then = json.loads((release / "status.json").read_text())
    assert then["caveats"] and holds(restore(project, release).json("status"), then)
    (extended,) = project.optimize(cost(70), flags=["--no-combine"])
    assert (extended["epoch"], extended["parent"], extended["status"]) == (1, "exp-0005", "kept")
    shipped = project.json("ship")
    assert shipped["headline"]["gain"] == 30
    assert any("exp-0002: it adds code that looks at the benchmark" in one for one in shipped["caveats"])


def test_a_price_that_was_only_a_caveat_holds_its_win_at_ship(project):
    restore(project, FORMATS / "release-51e697b")
    assert "pevo accept exp-0001" in project.refused("ship", 1)
    project.ok("accept", 1)
    assert project.json("ship", 1)["headline"]["gain"] == 5
