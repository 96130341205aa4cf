"""Checkouts that the user prepared."""

import pytest
from support import study
from support.project import append, cost, git
from support.server import wait_until

from prefect_evo.hooks import locations

POOL = "pool:../one,../two"

pytestmark = pytest.mark.slow


def prepare(project):
    """A linked worktree and a clone, each with a build cache."""
    project.git("worktree", "add", "-q", "--detach", "../one")
    project.git("clone", "-q", ".", "../two")
    slots = [project.outside / "one", project.outside / "two"]
    for slot in slots:
        (slot / "data").mkdir()
        (slot / "data/offset").write_text("1")
        (slot / "local-cache").write_text("warm")
    return slots


def as_prepared(slots):
    return all(
        git("status", "-s", cwd=slot) == "" and (slot / "local-cache").read_text() == "warm" for slot in slots
    )


def test_the_study_comes_to_the_same_and_the_slots_are_given_back(project):
    study.prepare(project)
    slots = prepare(project)
    study.run_and_compare(project, POOL, skip=[4])
    assert as_prepared(slots)


def test_an_edit_cannot_remove_or_replace_what_is_ignored(project):
    project.init("--backend", POOL, "--pass-env", "OUT", benchmark="grep -q warm local-* && python bench.py")
    slots = prepare(project)
    unignore, replace = project.optimize(
        f"{cost(90)}; : > .gitignore", f"{cost(80)}; echo warmer > local-cache"
    )
    assert unignore["status"] == "kept" and "would overwrite ignored files" in replace["reason"]
    assert as_prepared(slots)


@pytest.mark.parametrize("name", ["solution.py", "notes.txt"])
def test_a_slot_with_the_users_work_is_refused(offline, name):
    slots = prepare(offline)
    (slots[0] / name).write_text("MINE")
    assert f"uncommitted work, and was left alone: {name}" in offline.refused("check", "--backend", POOL)
    assert (slots[0] / name).read_text() == "MINE"
    assert "your own checkout" in offline.refused("check", "--backend", "pool:.,../two")
    assert "two slots or more" in offline.refused("check", "--backend", "pool:../two")


def test_a_lease_is_reclaimed_after_a_kill_unless_the_user_has_worked_there(project):
    project.init("--backend", POOL, "--no-check")
    slots = prepare(project)
    hold = append("import os, time\nwhile not os.path.exists(os.environ['OUT'] + '/go'): time.sleep(0.1)")
    run = project.spawn("optimize", "--agent", project.agent(f"{cost(80)}; {hold}"), "--experiments", 1)
    wait_until(lambda: "COST = 80" in locations.read(slots[0] / "solution.py"))  # Git replaces the file.
    run.kill()
    run.wait()
    (project.outside / "go").touch()
    (notes := slots[0] / "notes.txt").write_text("MINE")
    assert "left alone: notes.txt" in project.refused("check")
    notes.unlink()
    assert "Reclaimed" in project.ok("optimize").err
    assert project.json("status")["best"]["score"] == 80 and as_prepared(slots)
