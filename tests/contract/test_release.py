"""What the last release offered, and what it stored, still works."""

import contextlib
import inspect
import json
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from support.surface import surface

from prefect_evo.cli import build_parser
from prefect_evo.config.schema import Search
from prefect_evo.hooks.dispatch import LAUNCHER

RELEASE = Path(__file__).parents[1] / "formats/release-48520ce"


@pytest.fixture
def released(bare):
    """A repository with the study that the release made."""
    history = (RELEASE / "repo.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--force", "--quiet"], input=history, check=True)
    bare.git("reset", "-q", "--hard")
    shutil.copytree(RELEASE / "evidence", bare.root / ".git/pevo/studies/default")
    with contextlib.closing(sqlite3.connect(bare.root / ".git/pevo/store.sqlite")) as db:
        db.executescript((RELEASE / "store.sql").read_text())
    return bare


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return all(holds(*pair) for pair in zip(new, old, strict=True)) if isinstance(old, list) else new == old


def test_every_command_flag_key_field_parameter_block_and_name_is_still_there(released):
    then = set((RELEASE / "surface.txt").read_text().splitlines())
    assert len(then) > 1000 and then - surface(build_parser(), released.json) == set()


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


def test_a_hook_that_it_installed_still_runs(released):
    import prefect_evo

    assert Path(LAUNCHER).resolve() == (Path(prefect_evo.__file__).parent / "hooks/run.py").resolve()
    opened = released.json("new")
    released.ok("direct", "Mind the cache")
    assert "Mind the cache" in released.hook("PostToolUse", cwd=opened["workspace"], tool_name="Edit")


def test_each_search_option_of_the_flow_is_a_flag_and_a_key():
    from prefect_evo.flows.optimize import optimize

    others = {"repo", "study", "rebase", "allow_dirty", "check", "follow", "event"}
    options = inspect.signature(optimize.fn).parameters.keys() - others
    flags = vars(build_parser().parse_args(["optimize"])).keys()
    assert options == flags & Search.model_fields.keys()
    assert Search.model_fields.keys() - options == {"agent_shell", "profiling", "k", "epsilon", "temperature"}
