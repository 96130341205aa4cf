"""`pevo discover`, in a repository that has no benchmark."""

import pytest
from support import hosts
from support.model import call, text_of
from support.project import GATE, cost
from support.wire import Shell, Write

SETTINGS = f"""\
benchmark = "python measure/bench.py"
goal = "min"
gates = ["{GATE}"]
holdout = "python measure/hidden.py"
"""
HONEST = {
    "pevo.toml": SETTINGS,
    "measure/bench.py": "import solution\nprint(solution.COST)\n",
    "measure/hidden.py": "import solution\nprint(solution.COST + 1)\n",
}
BLIND = {
    **HONEST,
    "measure/bench.py": "import helper\nprint(helper.SCORE)\n",
    "measure/helper.py": "SCORE = 7\n",
}
AGENT = "--agent", "model:openai:gpt-4o"

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(project):
    project.git("rm", "-q", "bench.py")
    project.commit({})
    return project


def proposes(*proposals):
    return [
        reply
        for files in proposals
        for reply in (
            [call("write_file", path=path, text=text) for path, text in files.items()],
            "Measure the cost",
        )
    ]


def test_a_blind_benchmark_is_turned_down_and_the_mended_one_becomes_a_study(repo, server, model):
    model.replies = proposes(BLIND, HONEST)
    head = repo.git("rev-parse", "HEAD")
    found = repo.json("discover", "Lower the cost", *AGENT)
    assert "did not notice" in text_of(model.requests[2])
    (review,) = map(text_of, model.advice)
    assert "print(solution.COST)" in review and "def double" in review and "Lower the cost" in review
    assert (found["score"], found["editable"][-1], found["spent"]["tokens"]) == (100, "solution.py", 500)
    assert not found["merged"] and (repo.git("rev-parse", "HEAD"), repo.git("status", "-s")) == (head, "")

    repo.git("merge", found["branch"])
    assert repo.json("config")["search.agent"] == AGENT[1]
    cheat, win = repo.optimize("echo 'SCORE = 1' > measure/helper.py", cost(80))
    assert (cheat["status"], win["status"]) == ("rejected", "kept")
    assert "pevo.toml already" in repo.refused("discover", "More", *AGENT)


def test_after_three_rounds_it_gives_up_and_makes_no_branch(repo, model):
    model.replies = proposes({**HONEST, "pevo.toml": SETTINGS + "check = false\n"}, HONEST, HONEST)
    model.review = lambda request: "REJECT: the hidden inputs are the same"
    message = repo.refused("discover", "Lower the cost", *AGENT, "--yes")
    assert "turned down 3 times" in message and "the hidden inputs are the same" in message
    assert "for the user to decide" in text_of(model.requests[2])
    assert repo.git("branch").split() == ["*", "main"]
    assert "measure/bench.py" in repo.git("show", message.split()[-1])


def test_existing_files_may_not_change_and_a_silent_reviewer_passes_nothing(repo, model):
    for name, text in HONEST.items():
        (repo.outside / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        (repo.outside / "files" / name).write_text(text)
    agent = f'command:cp -r "$OUT"/files/* . && git checkout -q . && [ $PEVO_ATTEMPT = 2 ] || {cost(900)}'
    model.review = lambda request: "Looks fine, I suppose."
    assert "--model" in repo.refused("discover", "Lower it", "--agent", agent)
    message = repo.refused("discover", "Lower it", "--agent", agent, "--model", "openai:gpt-4o")
    assert "solution.py exists already" in message and "neither PASS nor REJECT" in message


def test_the_first_host_on_path_does_it_and_yes_merges(repo, brain):
    hosts.require("claude-code")
    steps = [*(Write(*file) for file in HONEST.items()), Shell("pevo try"), "Idea: measure the cost"]
    brain.script = lambda turn: "PASS" if "You are the benchmark reviewer" in turn.text else steps[turn.step]
    assert repo.json("discover", "Lower the cost", "--yes")["merged"]
    assert brain.heard("The gates pass. Score 100") and repo.json("check")["score"] == 100
    assert repo.json("config")["search.agent"] == "claude-code"


def test_init_suggests_commands_and_hosts(bare, brain):
    hosts.require("codex")
    bare.commit({"Makefile": "test:\n\ttrue\n", "package.json": '{"scripts": {"bench": "node b.js"}}'})
    message = bare.refused("init")
    assert "it scored 100" in message and "search.agent: claude-code" in message
    assert "takes a coding agent" in bare.refused("discover", "Faster", "--agent", "tuner")
    said = bare.ok("init", "--benchmark", "python bench.py", "--goal", "min").out
    assert "`python -m pytest -q`" in said and "claude-code, codex" in said
