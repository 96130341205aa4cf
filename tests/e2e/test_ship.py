"""`pevo ship`: onto a branch that has moved, and only what was judged."""

import os
import shlex

import pytest
from support.held import stored, with_findings
from support.project import BREAK, append, cost, git, shell

from prefect_evo.errors import PevoError
from prefect_evo.evaluation.values import StageResult
from prefect_evo.findings import Finding, State
from prefect_evo.process.supervisor import supervised
from prefect_evo.ship.evaluator import ShipEvaluator
from prefect_evo.ship.options import ShipOptions
from prefect_evo.ship.shipping import ship_measured
from prefect_evo.study.records import FinalComparison, FinalTest


def refs(project):
    return project.git("for-each-ref"), project.git("status", "--short")


@pytest.fixture
def won(project):
    project.commit({"hidden.py": "import solution\nprint(getattr(solution, 'HIDDEN', solution.COST))\n"})
    project.init("--holdout", "python hidden.py")
    project.optimize(cost(80))
    return project


@pytest.fixture
def gh(bare, monkeypatch):
    opened = '[{"url": "http://127.0.0.1/pull/1", "isCrossRepository": false}]'
    (stand_in := bare.outside / "gh").write_text(
        '#!/bin/sh\nprintf "%s\\n" "$@" > "$OUT/asked"\n'
        f"if [ $2 = list ]; then echo '{opened}'; else echo http://127.0.0.1/pull/1; fi\n"
    )
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{bare.outside}{os.pathsep}{os.environ['PATH']}")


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


def judged(project, *edits):
    for edit in edits:
        assert project.verdict(project.new(edit)["id"])["status"] == "kept"


def shipped(project, **options):
    """What the flow does, with no Prefect."""
    with stored(project) as study, supervised():
        return ship_measured(study, ShipOptions(**options))


def test_a_step_stays_whose_import_a_later_one_uses_where_no_test_runs(offline):
    offline.commit({"solution.py": "COST = 100\n\n\n\n\ndef double(n):\n    return 2 * n\n"})
    later = "COST = 50\ndef root(n):\n    return math.sqrt(n) if n else 0"
    judged(offline, f"sed -i '1i import math' solution.py; {cost(90)}", append(later))
    result = shipped(offline)
    assert (result.dropped, [step.id for step in result.steps]) == ([], ["exp-0001", "exp-0002"])
    exec(offline.git("show", f"{result.branch}:solution.py"), names := {})
    assert names["root"](9) == 3


def test_the_proven_last_step_ships_although_the_branch_shows_no_gain_from_it(bare):
    bench = "import extra, solution\nprint(solution.COST + extra.A)\n"
    bare.commit({"extra.py": "A = 5\n", "bench.py": bench})
    bare.init()
    judged(bare, cost(80), "echo 'A = 1' > extra.py")
    bare.commit({"bench.py": "import solution\nprint(solution.COST)\n"})
    result = shipped(bare)
    assert (result.dropped, [step.id for step in result.steps]) == ([], ["exp-0001", "exp-0002"])
    assert bare.git("show", f"{result.branch}:extra.py") == "A = 1\n"


def test_a_final_test_that_is_proven_worse_is_neither_shipped_nor_pushed(project):
    project.commit({"final.py": "import solution\nprint(0.8 if solution.COST == 100 else 0.3)\n"})
    project.init("--final-test", "python final.py", goal="max")
    git("init", "-q", "--bare", "remote", cwd=project.outside)
    project.git("remote", "add", "origin", str(project.outside / "remote"))
    judged(project, cost(110))
    before = refs(project)
    for flags in (["--update"], ["--as-is"]):
        assert "final test proves it worse: from 0.8 to 0.3" in project.refused("ship", "--push", *flags)
    assert refs(project) == before and project.git("ls-remote", "origin") == ""
    assert "Final test: proven worse" in project.ok("status").out
    assert "puts it on a branch" not in project.ok("report").out

    with stored(project) as study:
        study.add(FinalTest("exp-0001", "ship", None, problem="it crashed"))
    assert "proves it worse" in project.refused("ship", "--as-is")


def test_a_gain_that_is_not_confirmed_does_not_ship(offline, monkeypatch):
    judged(offline, cost(80))
    before = refs(offline)
    with stored(offline) as study:
        study.change(FinalComparison, {"experiment": "exp-0001"}, low=-5, high=45, confirmed=False)
        doubtful = study.last(FinalComparison)
    assert "is not confirmed. The closing comparison found 20%" in offline.refused("ship", "--as-is")

    measure = ShipEvaluator.final

    def in_doubt(evaluator, revision):
        return measure(evaluator, revision).with_result(StageResult(found=doubtful))

    monkeypatch.setattr(ShipEvaluator, "final", in_doubt)
    with pytest.raises(PevoError, match="Its gain is not confirmed"):
        shipped(offline)
    assert refs(offline) == before


def test_as_is_refuses_a_change_to_a_file_that_was_protected_since(offline):
    judged(offline, f"{cost(80)}; echo 'SIZE = 1' > workload.py", cost(70))
    offline.init("--protect", "workload.py")
    before = refs(offline)
    assert "out of scope: workload.py" in offline.refused("ship", "--as-is") and refs(offline) == before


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
        ["When it was shipped, it was not measured again."],
    )


def test_a_patch_a_push_and_a_pull_request_come_only_on_request(won, gh):
    git("init", "-q", "--bare", "remote", cwd=won.outside)
    assert "no remote 'origin'" in won.refused("ship", "--push")
    won.git("remote", "add", "origin", str(won.outside / "remote"))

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


@pytest.mark.parametrize(("call", "is_draft"), [("", True), ("solution.double(4)", False)])
def test_a_pull_request_is_a_draft_if_nothing_compared_behaviour(project, gh, call, is_draft):
    git("init", "-q", "--bare", "remote", cwd=project.outside)
    project.git("remote", "add", "origin", str(project.outside / "remote"))
    project.commit({"bench.py": f"import solution\n{call}\nprint('time:', solution.COST, 'ms')\n"})
    project.init("--metric", "time", gate=None)
    project.optimize(cost(80))
    project.ok("ship", "--pr")
    assert ("--draft" in project.lines("asked")) == is_draft
    project.ok("ship", "--pr", "--update", "--branch", "nightly")
    assert (project.lines("asked")[:3] == ["pr", "ready", "--undo"]) == is_draft


def test_a_commits_message_names_the_steps_that_wrote_its_lines(project):
    scores = "{(0, 0): 0, (1, 0): 1, (1, 1): 2, (2, 1): 3, (2, 2): 4, (2, 0): 5}"
    project.commit({"c.py": "A = 0\nB = 0\n", "bench.py": f"import c\nprint({scores}[c.A, c.B])\n"})
    project.init("--no-check", goal="max", gate=None)
    project.optimize(*(f"printf 'A = {a}\\nB = {b}\\n' > c.py" for a, b in ("10", "11", "21", "22")))
    shipment = project.json("ship", "--trim")
    subjects = project.git("log", "--format=%s", f"main..{shipment['branch']}").splitlines()
    assert subjects[0] == "idea of exp-0003" and not {"idea of exp-0002", "idea of exp-0004"} & {*subjects}
    assert "-B = 2" in shipment["removed"] and "-B = 2" in shipment["text"]


def test_what_trimming_leaves_must_pass_the_probe_and_the_verifier(project, model):
    project.commit({"probe.py": "import solution\nprint(solution.double('a'), solution.double(3))\n"})
    project.init("--probe", "python probe.py", "--model", "openai:m")
    body = r"if not isinstance(n, int):\n        return n + n\n    return n << 1"
    guard = f"sed -i 's/return 2 . n/{body}/' solution.py"
    project.optimize(f"{cost(80)}; {guard}; echo 'UNUSED = 1' > new.py")
    shipment = project.json("ship", "--trim")
    code = project.git("show", f"{shipment['branch']}:solution.py")
    assert "new.py" in shipment["dropped"] and ("<<" in code) <= ("n + n" in code)
    model.verify = lambda request: "REJECT: it lacks a line"
    project.commit({"README": "The branch moves, so ship judges it again."})
    shipment = project.json("ship", "--trim")
    assert not shipment["dropped"] and "the verifier rejected it: it lacks a line" in shipment["text"]


def test_the_pull_request_has_the_evidence_and_a_command_that_reproduces_it(project):
    cases = "{'fast': solution.COST, 'other': getattr(solution, 'OTHER', 100)}"
    bench = (
        f"import json, solution\nt = {cases}\nprint(json.dumps({{'score': sum(t.values()), 'tasks': t}}))\n"
    )
    probe = "import os, solution\nfor n in range(5): print(solution.double(int(os.getenv('PEVO_SEED')) + n))"
    project.commit({"bench.py": bench, "probe.py": probe})
    project.init("--probe", "python probe.py")
    project.optimize(cost(70), append("OTHER = 90\ndef never():\n    return 1"))
    with_findings(project, 2, Finding("plug-in", State.NOT_RUN, "there is no plug-in", unset=True))
    text = project.json("ship")["text"]
    for wanted in (
        *("improves by 20%, from 200 to 160", "(exp-0001, 75% of the gain)", "fast: from 100 to 70 (-30%)"),
        *("No difference in 15 lines of probe output", "peak memory from "),
        *(f"Machine: {os.uname().sysname}", "### Not checked", "- there is no plug-in"),
    ):
        assert wanted in text
    assert text.count("solution.py:8") == 1 and len(text.partition("<details>")[0].splitlines()) <= 20
    (project.root / "pevo.toml").unlink()
    assert project.json(*shlex.split(text.split("```sh\n")[2].splitlines()[0])[1:])["gain"] == 0.2


def test_the_formatter_and_the_hooks_run_if_asked_and_commits_are_signed_if_git_says_so(project):
    project.commit({"ruff.toml": "", "ugly.py": "a=1\n"})
    project.init()
    project.optimize(f"{cost(80)}; {append('B=[1,2]')}")
    assert "no pre-commit hook" in project.refused("ship", "--hooks")
    (hook := project.root / ".git/hooks/pre-commit").write_text("#!/bin/sh\necho NOT-TODAY; exit 1\n")
    hook.chmod(0o755)
    before = refs(project)
    assert "NOT-TODAY" in project.refused("ship", "--hooks") and refs(project) == before
    hook.write_text(
        '#!/bin/sh\nf=$(git diff --cached --name-only); grep -q ok "$f" || ! echo "# ok" >> "$f"\n'
    )

    shell("ssh-keygen -q -t ed25519 -N '' -f key", project.outside)
    for setting in ("commit.gpgSign true", "gpg.format ssh", "user.name A", "user.email a@localhost"):
        project.git("config", *setting.split())
    project.git("config", "user.signingKey", "missing")
    assert "Signing a commit failed" in project.refused("ship", "--as-is") and refs(project) == before
    project.git("config", "user.signingKey", str(project.outside / "key"))

    branch = project.json("ship", "--format", "--hooks")["branch"]
    assert project.git("show", f"{branch}:solution.py").endswith("B = [1, 2]\n# ok\n")
    assert project.git("diff", "--name-only", "main", branch) == "solution.py\n"
    assert (
        project.git("log", "--format=%s", f"main..{branch}") == "Format the changed files\nidea of exp-0001\n"
    )
    assert all("SSH SIGNATURE" in project.git("cat-file", "commit", one) for one in (branch, f"{branch}^"))
    assert "does not pass" in project.refused("ship", "--format", BREAK)


def test_a_sha_256_repository_signs_what_it_ships(bare):
    shell(
        "rm -rf .git; git init -q -b main --object-format=sha256; ssh-keygen -qN '' -t ed25519 -f ../key",
        bare.root,
    )
    bare.commit({})
    for setting in ("commit.gpgSign true", "gpg.format ssh", "user.name A", "user.email a@localhost"):
        bare.git("config", *setting.split())
    bare.git("config", "user.signingKey", str(bare.outside / "key"))
    bare.init("--no-check")
    judged(bare, cost(80))
    commit = bare.git("cat-file", "commit", bare.json("ship", "--as-is")["branch"])
    assert "SSH SIGNATURE" in commit and commit.endswith("\n\nPevo-Experiment: default/exp-0001\n")


def test_a_pull_request_from_a_fork_names_its_owner_and_the_upstream(won, gh):
    git("init", "-q", "--bare", "remote", cwd=won.outside)
    won.git("remote", "add", "origin", "git@localhost:me/lib.git")
    won.git("remote", "add", "upstream", "https://localhost/them/lib")
    won.git("config", "remote.origin.pushurl", str(won.outside / "remote"))
    won.ok("ship", "--as-is", "--pr", "--branch", "faster")
    assert {"--head=me:faster", "--repo=localhost/them/lib", "--base=main"} < set(won.lines("asked"))
