"""The agent that a marked constant implies, and a note that the run refuses."""

import os

import pytest
from support.project import cost

from prefect_evo.coding_agents.installed import found_agent
from prefect_evo.repo.project import find_repo


@pytest.mark.parametrize(
    ("comment", "agent"),
    [
        ("pevo-tune: 1..64", None),
        ("pevo_tune: 1..64", None),
        ("PEVO-TUNE : 1..64", None),
        ("a guess", "claude-code"),
    ],
)
def test_a_mark_in_any_spelling_keeps_a_paid_host_from_being_chosen(bare, monkeypatch, comment, agent):
    (claude := bare.outside / "bin/claude").parent.mkdir()
    claude.touch(0o755)
    monkeypatch.setenv("PATH", f"{claude.parent}{os.pathsep}{os.environ['PATH']}")
    bare.commit({"sizes.py": f"SIZE = 8  # {comment}\n"})
    assert found_agent(find_repo(bare.root)) == agent


def test_a_note_that_is_refused_is_told_the_cause_before_the_fix(project):
    project.init()
    too_long = r"""$(head -c 110000 /dev/zero | tr '\0' '\\')"""
    project.optimize(f'{cost(90)}; pevo note "{too_long}" 2> "$OUT/refused"; true')
    cause, fix = project.lines("refused")
    assert cause.endswith("The command is too long.") and fix.startswith("Fix: ")
