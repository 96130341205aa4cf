"""A run that follows a branch."""

import shutil

import pytest
from support.project import append, cost, git

from prefect_evo.flows.nightly import nightly

PARTS = {
    "solution.py": "import a, b\n\nCOST = a.COST + b.COST\n\n\ndef double(n):\n    return 2 * n\n",
    "a.py": "COST = 50\n",
    "b.py": "COST = 50\n",
}

pytestmark = pytest.mark.slow


def lower(part, value):
    return f"echo 'COST = {value}' > {part}.py"


def with_two_wins(project):
    project.commit(PARTS)
    project.init()
    project.git("add", "pevo.toml")
    project.git("commit", "-qm", "Settings")
    project.optimize(lower("a", 40), lower("b", 30), f"{append('# hopeless')}")


def follow(project, branch="main"):
    return project.json("optimize", "--follow", branch, "--experiments", 0, "--agent", "command:false")


def test_a_nightly_run_fetches_rebases_retries_and_remembers(project):
    with_two_wins(project)
    upstream = project.outside / "upstream"
    git("clone", "-q", str(project.root), str(upstream), cwd=project.outside)
    project.git("remote", "add", "origin", str(upstream))
    project.git("fetch", "-q", "origin")
    (upstream / "news.txt").write_text("news")
    git("add", "-A", cwd=upstream)
    git("commit", "-qm", "News", cwd=upstream)
    settings = {"automation.follow": "origin/main", "search.experiments": 1}
    for key, value in {**settings, "search.agent": project.agent(otherwise=lower("a", 10))}.items():
        project.ok("config", "set", key, value)
    project.ok("register")
    assert nightly(return_state=True).name == "Skipped"

    project.ok("config", "set", "automation.nightly", "true")
    project.write({"a.py": "COST = 'unfinished'\n"})
    before = project.git("for-each-ref", "refs/heads", "refs/remotes"), project.git("status", "-s")
    nightly()
    status = project.json("status")
    assert status["baseline"]["commit"] == git("rev-parse", "HEAD", cwd=upstream).strip()
    assert [(one["agent"][:5], one["status"], one["score"]) for one in status["experiments"][3:]] == [
        ("retry", "kept", 70),
        ("comma", "kept", 40),
    ]
    assert "exp-0003: idea of exp-0003 -> discarded in an earlier epoch" in project.brief(5)
    assert before == (project.git("for-each-ref", "refs/heads", "refs/remotes"), project.git("status", "-s"))

    nightly(str(project.root))
    assert (project.json("status")["epoch"], len(project.json("status")["experiments"])) == (2, 6)
    shutil.rmtree(upstream)
    state = nightly(return_state=True)
    assert state.is_failed() and "Fetching refs/heads/main from origin" in state.message


def test_a_shipped_win_is_not_tried_again(project):
    with_two_wins(project)
    project.git("merge", "-q", project.json("ship", "1")["branch"])
    (retry,) = follow(project)["experiments"][3:]
    assert (retry["status"], retry["score"]) == ("kept", 70)
    assert "a.py" not in project.json("diff")["diff"]
    project.git("merge", "-q", "--squash", project.json("ship")["branch"])
    project.git("commit", "-qm", "Squashed")
    assert len(follow(project)["experiments"]) == 4


def test_a_win_that_was_trimmed_and_merged_is_neither_a_conflict_nor_tried_again(project):
    project.commit(PARTS)
    project.init()
    project.optimize(lower("a", 40), f"{lower('a', 30)}; {append('# useless')}")
    shipped = project.json("ship", "--trim")
    assert shipped["dropped"]
    project.git("merge", "-q", "--squash", shipped["branch"])
    project.git("commit", "-q", "--no-edit")
    assert len(follow(project)["experiments"]) == 2
    assert "no longer applies" not in project.json("scratchpad")["brief"]


def test_a_win_that_conflicts_is_left_to_the_agents_and_the_rest_is_tried(project):
    with_two_wins(project)
    project.commit({"a.py": "COST = 45\n"})
    assert follow(project)["best"]["score"] == 75
    assert "no longer applies to the code: idea of exp-0001" in project.json("scratchpad")["brief"]


def test_a_win_must_earn_its_place_again(project):
    project.init()
    project.optimize(cost(90))
    project.commit({"bench.py": "import solution\nprint(200 - solution.COST)\n"})
    summary = follow(project, "HEAD")
    assert summary["experiments"][-1]["status"] == "discarded" and summary["best"]["parent"] is None
    assert "no branch 'nowhere'" in project.refused("optimize", "--follow", "nowhere")
