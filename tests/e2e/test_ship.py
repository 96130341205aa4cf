"""`pevo ship`: onto a branch that has moved, without what the win does not need."""

import os

import pytest
from support.project import append, cost, git


def refs(project):
    return project.git("for-each-ref"), project.git("status", "--short")


@pytest.fixture
def won(project):
    project.commit({"hidden.py": "import solution\nprint(getattr(solution, 'HIDDEN', solution.COST))\n"})
    project.init("--holdout", "python hidden.py")
    project.optimize(cost(80))
    return project


def test_a_useless_edit_is_dropped_on_a_branch_that_has_moved(project, server):
    project.commit(
        {"extra.py": "A = 5\n", "bench.py": "import extra, solution\nprint(solution.COST + extra.A)\n"}
    )
    project.init("--holdout", "python bench.py again", "--objective", "Cheaper <img src=x>")
    useless = f"{append('UNUSED = 1')}; sed -i '1a BESIDE = 0' solution.py"
    useless += "; echo junk > notes.txt; echo > tests/test_new.py"
    project.optimize(f"{cost(80)}; {useless}", "echo 'A = 1' > extra.py; echo more >> notes.txt")
    project.git("mv", "extra.py", "renamed.py")
    project.commit({"bench.py": "import renamed, solution\nprint(solution.COST + renamed.A + 100)\n"})
    before = project.git("rev-parse", "HEAD"), project.git("status", "--short")

    shipment = project.json("ship", "--trim")
    branch = shipment["branch"]
    assert shipment["dropped"] == ["notes.txt", "solution.py:2", "solution.py:6"]
    assert project.git("diff", "--numstat", "main", branch).split() == [
        *("1", "1", "renamed.py", "1", "1", "solution.py", "1", "0", "tests/test_new.py")
    ]
    assert project.git("log", "--format=%s", f"main..{branch}") == "idea of exp-0002\nidea of exp-0001\n"
    assert "junk" not in project.git("log", "-p", f"main..{branch}")
    assert (shipment["headline"]["gain"], shipment["holdout"]) == (24, {"baseline": 205, "score": 181})
    assert "from 205 to 181" in shipment["text"] and "<img" not in shipment["text"]
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--short")) == before
    assert server.flow_runs("ship")[-1]["state_type"] == "COMPLETED"

    assert project.json("ship", "--trim")["branch"] == branch
    assert "UNUSED" in project.git("show", project.json("ship", "--keep-all")["branch"] + ":solution.py")
    project.git("merge", "-q", "--ff-only", branch)
    assert "has the change of exp-0002 already" in project.refused("ship")


def test_by_default_only_whole_steps_are_left_out(project):
    project.commit(
        {"extra.py": "A = 5\n", "bench.py": "import extra, solution\nprint(solution.COST + extra.A)\n"}
    )
    project.init()
    project.optimize("echo 'A = 1' > extra.py", f"{cost(80)}; {append('COVERED_BY_NO_CHECK = 1')}")
    project.commit({"bench.py": "import solution\nprint(solution.COST)\n"})
    shipment = project.json("ship")
    assert (shipment["dropped"], [step["id"] for step in shipment["steps"]]) == (["exp-0001"], ["exp-0002"])
    assert project.git("diff", "--name-only", "main", shipment["branch"]) == "solution.py\n"
    assert "COVERED_BY_NO_CHECK" in project.git("show", shipment["branch"] + ":solution.py")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"solution.py": "COST = 95\n"}, "conflicts with the branch, in solution.py"),
        ({"bench.py": "print(7)\n"}, "its gain is gone: a tie"),
        ({"hidden.py": "import solution\nprint(-solution.COST)\n"}, "on the held-out check"),
        ({"tests/test_cost.py": "import solution\nassert solution.COST == 100\n"}, "gate gate-1 exited"),
    ],
)
def test_a_conflict_or_a_vanished_gain_touches_nothing(won, files, message):
    won.commit(files)
    before = refs(won)
    assert message in won.refused("ship")
    assert refs(won) == before
    as_is = won.json("ship", "--as-is")
    assert (as_is["commit"], as_is["caveats"]) == (
        won.json("status")["best"]["commit"],
        ["It was not measured again."],
    )


def test_a_patch_a_push_and_a_pull_request_come_only_on_request(won, monkeypatch):
    git("init", "-q", "--bare", "remote", cwd=won.outside)
    assert "no remote 'origin'" in won.refused("ship", "--push")
    won.git("remote", "add", "origin", str(won.outside / "remote"))
    (gh := won.outside / "gh").write_text(
        '#!/bin/sh\nprintf "%s\\n" "$@" > "$OUT/asked"; echo http://127.0.0.1/pull/1\n'
    )
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{won.outside}{os.pathsep}{os.environ['PATH']}")

    won.ok("ship", "--patch", "../win.patch")
    assert (won.git("branch", "--list", "pevo/*"), won.git("ls-remote", "origin")) == ("", "")
    assert "exists already" in won.refused("ship", "--patch", "../win.patch")
    shipment = won.json("ship", "--pr", "--branch", "faster")
    assert won.git("ls-remote", "origin").split() == [shipment["commit"], "refs/heads/faster"]
    assert shipment["pull_request"].endswith("/pull/1")
    assert {"--head=faster", "--base=main", f"--body-file={shipment['text_file']}"} < set(won.lines("asked"))
    won.git("am", "../win.patch")
    assert won.git("diff", "main", "faster") == ""
    assert "has the change of exp-0001 already" in won.refused("ship")
