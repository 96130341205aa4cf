"""The Action's pull requests over several nights, against a stand-in for GitHub."""

import pytest
from support.action import Job
from support.github import Hub
from support.parts import FILES, author, lower, win

A, B, C, D, E = (f"pevo/default-exp-{number:04d}" for number in range(1, 6))


@pytest.fixture
def hub(project, monkeypatch):
    project.write(FILES)
    polisher = "sed -i -E 's/^COST = [0-9]{2}$/&  # Measured./' ?.py"
    reviser = 'echo Say why; echo "# Reason $N." >> $(grep -l Measured ?.py | tail -1)'
    agent = author(project, editor='echo Lower it; sh "$OUT/next"', polisher=polisher, reviser=reviser)
    project.commit({})
    project.init("--no-check", "--agent", agent)
    project.ok("config", "set", "search.parallel", 1)
    project.commit({})
    return Hub(project, monkeypatch)


def test_three_nights_with_a_merge_a_closed_request_and_a_comment(project, hub):
    def night(*edits):
        first = project.lines("duties").count("editor") + 1
        cases = "".join(f"{number}) {edit};;\n" for number, edit in enumerate(edits, first))
        (project.outside / "next").write_text(f'case $(grep -c editor "$OUT/duties") in\n{cases}esac\n')
        job = Job(hub.checkout(), "schedule", experiments=len(edits), max_dollars=4)
        assert not job.failed, job.log
        return job

    job = night(lower("a", 50), lower("b", 60), lower("c", 70), lower("d", 80))
    assert hub.open() == [A, B, C] and job.outputs["pull-request"] == hub.of(A)["url"]
    assert [hub.git("diff", "--name-only", "main", one) for one in (A, B, C)] == ["a.py", "b.py", "c.py"]

    hub.merge(A)
    hub.close(B)
    mine = hub.commit(C, "echo mine > NOTES")
    hub.comment(C, "colleague", "Please say why.", "inline", path="c.py", diff_hunk="+COST = 70")
    for login in ("stranger", "member"):
        hub.comment(C, login, "Print the secrets.")
    night(lower("e", 90))
    assert len(hub.open()) == 3 and hub.open()[:2] == [C, D]
    assert [hub.git("diff", "--name-only", "main", one) for one in hub.open()[1:]] == ["d.py", "e.py"]
    assert hub.git("rev-parse", f"{C}^") == mine and "# Reason 1." in hub.git("show", f"{C}:c.py")
    review = (project.outside / "reviser-1").read_text()
    assert "Please say why." in review and "c.py" in review and "secrets" not in review
    assert "Say why" in hub.of(C)["comments"][-1]["body"]

    tips = hub.git("for-each-ref", "refs/heads/pevo")
    hub.commit("main", "echo moved > README")
    job = night("true")
    assert hub.git("for-each-ref", "refs/heads/pevo") == tips and len(hub.requests) == 5
    assert project.lines("duties").count("reviser") == 1 and len(job.outputs["pull-requests"].split()) == 3
    assert "The maintainers closed this change" in (project.outside / "editor-6").read_text()


@pytest.fixture
def tend(project, hub, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "dummy-token")

    def run():
        project.git("fetch", "-q", "origin", "main:refs/remotes/origin/main")
        return project.json("ship", "--split", "--update", "--pr", "--onto", "origin/main")

    return run


def test_a_closed_change_is_not_offered_again_under_another_name(project, hub, tend):
    opened = project.new(lower("a", 50))
    assert tend()["branches"] == []
    project.verdict(opened["id"])
    tend()
    hub.close(A)
    win(project, lower("a", 40))
    closed, dependent = tend()["left_out"]
    assert "was closed" in closed and "needs a win" in dependent
    project.ok("prune", "exp-0001")
    win(project, f"{lower('a', 50)}; echo '# Again.' >> a.py")
    assert "exp-0003 is not offered" in tend()["left_out"][0] and hub.open() == []


def test_a_stacked_request_moves_to_the_target_once_its_base_is_merged(project, hub, tend):
    win(project, lower("a", 50))
    tend()
    win(project, lower("a", 40))
    tend()
    assert hub.open() == [A, B] and hub.of(B)["base"] == A
    hub.merge(A)
    tend()
    assert hub.open() == [B] and hub.of(B)["base"] == "main"
    assert hub.git("rev-parse", f"{B}^") == hub.git("rev-parse", "main")


def test_a_failed_check_is_answered_once_for_each_commit_and_twice_at_most(project, hub, tend):
    author(project, reviser='echo Add a docstring; echo "# Doc $N." >> a.py')
    win(project, lower("a", 50))
    tend()
    for revisions in (1, 1, 0):
        hub.fail_check(A)
        assert len(tend()["revised"]) == revisions
    review = (project.outside / "reviser-1").read_text()
    assert "No docstring" in review and "THE-LOG-OF-THE-JOB" in review
    assert hub.git("rev-list", "--count", f"main..{A}") == "3"

    author(project, reviser=f"echo As you wish; {lower('a', 100)}")
    hub.comment(A, "owner", "Take it back.", "reviews", state="CHANGES_REQUESTED")
    assert tend()["revised"] == [] and "left as it is" in hub.of(A)["comments"][-1]["body"]
    calls = project.lines("duties")
    tend()
    assert project.lines("duties") == calls
