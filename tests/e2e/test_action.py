"""The GitHub Action, on fresh clones of a bare remote."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from support.action import AUTHORIZATION, ROOT, Job, serving_git
from support.github import Hub
from support.held import hold, stored
from support.project import append, cost, git, shell

from prefect_evo.scope import OpenScope, Scope
from prefect_evo.ship.evaluator import settings_of


@pytest.fixture
def hosted(project, monkeypatch):
    project.init(
        "--no-check", "--agent", f'command:cat > "$OUT/$PEVO_EXPERIMENT"; echo Lower it; {cost("$NEXT")}'
    )
    project.commit({})
    Hub(project, monkeypatch)
    return project


def checkout(project, branch="main"):
    folder = tempfile.mkdtemp(dir=project.outside)
    git("clone", "-q", "--depth=1", "-b", branch, f"file://{project.outside}/remote.git", ".", cwd=folder)
    return folder


def test_each_night_carries_on_from_the_last_and_is_pushed_though_shipping_fails(hosted, monkeypatch):
    def night(score):
        monkeypatch.setenv("NEXT", str(score))
        return Job(checkout(hosted), "schedule", experiments=1)

    job = night(110)
    assert not (job.failed or job.outputs["pull-request"]), job.log
    (hosted.outside / "gh").write_text("#!/bin/sh\necho GITHUB-IS-DOWN >&2; exit 1\n")
    job = night(90)
    assert job.failed and "GITHUB-IS-DOWN" in job.log and "exp-0002" in job.summary
    assert "exp-0001: Lower it" in (hosted.outside / "exp-0002").read_text(), "the first night"
    hosted.ok("pull")
    assert hosted.json("status")["best"]["score"] == 90


def test_a_night_with_only_a_held_win_says_so_and_opens_nothing(hosted, monkeypatch):
    hosted.verdict(hosted.new(cost(80))["id"])
    hold(hosted, 1)
    hosted.ok("push")
    monkeypatch.setenv("NEXT", "110")
    job = Job(checkout(hosted), "schedule", experiments=1)
    assert not job.failed and not (hosted.outside / "requests.json").exists(), job.log
    assert "::notice::exp-0001 is a proven gain" in job.log and "pevo accept exp-0001" in job.log
    assert "Its price: peak memory rose" in job.summary and "nothing to ship" not in job.summary


def test_a_pull_request_is_compared_with_its_base(hosted):
    """The base moves on to 50, and the pull request adds 20 to whatever it is merged with."""
    first = hosted.git("rev-parse", "HEAD").strip()
    hosted.git("checkout", "-qb", "slower")
    shell(append("COST += 20"), hosted.root)
    hosted.commit({})
    hosted.git("checkout", "-q", "main")
    shell(cost(50), hosted.root)
    hosted.commit({})
    hosted.git("checkout", "-qb", "trial")
    hosted.git("merge", "-q", "--no-edit", "slower")
    hosted.git("push", "-q", "origin", "main", "slower", "trial")

    job = Job(checkout(hosted, "trial"), "pull_request", first)
    assert job.failed and "HEAD is worse than" in job.summary and "| 50 | 70 |" in job.summary, job.log
    newest = hosted.git("rev-parse", "main").strip()
    job = Job(checkout(hosted, "slower"), "pull_request", newest, fail_on_regression="False")
    assert not job.failed and "| 100 | 120 |" in job.summary, job.log
    assert "stranger's code" in Job(checkout(hosted), "pull_request_target").log


LOOK_AROUND = """
import contextlib, os, pathlib, psutil, subprocess
seen = [subprocess.getoutput("git config --list"), str(os.environ)]
for parent in psutil.Process().parents():
    with contextlib.suppress(psutil.Error, SystemError):
        seen += [f"{parent.environ()} {parent.cmdline()}"] if "OUT" in parent.environ() else []
for file in pathlib.Path(os.environ["OUT"]).glob("runner/git-credentials-*"):
    with contextlib.suppress(OSError):
        seen.append(file.read_text())
with open(os.environ["OUT"] + "/seen", "a") as notes:
    print("looked", *seen, file=notes)
"""


def test_only_git_and_gh_get_the_token_and_nothing_steers_later_steps(hosted, monkeypatch):
    hosted.commit({"look.py": LOOK_AROUND, "bench.py": "import look, solution\nprint(solution.COST)\n"})
    hosted.git("push", "-q", "origin", "main")
    clone, other = Path(checkout(hosted)), checkout(hosted)
    agent = f"""command:echo '::add-mask::x ##[error]y'; '{sys.executable}' -B look.py; {cost(80)}
        echo EVIL=1 >> "$OUT/runner/ENV"; cd '{other}'; echo moved > README
        git add README; git -c user.name=a -c user.email=a@b commit -qm Moved; git push -q"""
    with serving_git(hosted.outside) as server:
        (included := hosted.outside / "runner/git-credentials-1.config").parent.mkdir()
        header = f"http.{server}/.extraheader", f"AUTHORIZATION: {AUTHORIZATION}"
        for setting in (header, ("--file", included, *header), ("include.path", included)):
            git("config", *setting, cwd=clone)
        git("remote", "set-url", "origin", f"{server}/remote.git", cwd=clone)
        before = (clone / ".git/config").read_text(), included.read_text()
        monkeypatch.setenv("GITHUB_SERVER_URL", server)
        monkeypatch.setenv("GITHUB_TOKEN", "dummy-token")
        monkeypatch.delenv("RAY_AUTH_TOKEN")  # It has the same dummy value.
        job = Job(clone, "schedule", experiments=1, agent=agent)

    assert not job.failed and job.outputs["pull-request"], job.log
    seen = "\n".join(hosted.lines("seen"))
    assert seen.count("looked") > 3 and "RUNNER_TEMP" in seen
    assert [one for one in ("dummy-token", AUTHORIZATION, "'GITHUB_OUTPUT'") if one in seen] == []
    assert hosted.lines("runner/ENV") == []
    assert "add-mask" in job.log and "::add-mask" not in job.log and "##[" not in job.log
    assert ((clone / ".git/config").read_text(), included.read_text()) == before, "later steps need them"
    assert git("show", "pevo/default-exp-0001:README", cwd=hosted.outside / "remote.git") == "moved\n"


def test_no_night_is_paid_for_and_then_lost_at_its_push(hosted, monkeypatch):
    (hook := hosted.outside / "remote.git/hooks/pre-receive").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    monkeypatch.setenv("NEXT", "110")
    job = Job(checkout(hosted), "schedule", experiments=1)
    assert job.failed and "contents: write" in job.log and not hosted.lines("exp-0001")

    hook.write_text("#!/bin/sh\n! grep pevo-studies\n")
    job = Job(checkout(hosted), "schedule", experiments=1)
    assert job.failed and "pevo-checks" not in hosted.git("ls-remote", "origin"), job.log
    assert "1 experiment" in hosted.ok("pull", "--file", job.uploaded).out


def test_a_run_can_push_the_study_while_it_lasts(hosted, monkeypatch):
    monkeypatch.setattr("prefect_evo.sharing.clone.PUSH_SECONDS", 0.3)
    wait = 'until git ls-remote "$OUT/remote.git" | grep -q pevo-studies; do sleep 0.1; done'
    (one,) = hosted.optimize(f"{wait}; {cost(80)}", flags=["--keep-pushing", "--agent-timeout", 60])
    assert one["status"] == "kept"


def test_agents_cannot_edit_ci_and_such_an_edit_is_not_pushed(hosted):
    workflow = ".github/workflows/ci.yml"
    hosted.commit({workflow: "on: push\n", "tools/say/action.yml": "", "tools/say/main.js": ""})
    hosted.init("--no-check", *("--edit", "*", "--edit", ".github", "--edit", "**/*.yml", "--edit", "tools"))
    assert "runs in CI" in hosted.verdict(hosted.new(f"echo x >> {workflow}")["id"])["reason"]
    with stored(hosted) as study:
        scopes = [kind(study.repo, "HEAD", settings_of(study)) for kind in (Scope, OpenScope)]
    for path in (
        ".GitHub/scripts/new.sh",
        "tools/say/main.js",
        ".gitlab-ci.yml",
        "Jenkinsfile",
        "action.yml",
    ):
        assert all("runs in CI" in scope.refusal(path) for scope in scopes), path

    hosted.ok("push")
    remote = hosted.outside / "remote.git"
    assert "+x" not in git("log", "--all", "--full-history", "-p", "--", workflow, cwd=remote)
    with contextlib.chdir(checkout(hosted)):
        hosted.ok("pull")
        assert "runs in CI" in hosted.ok("show", 1).out + hosted.ok("report", "--format", "html").out
        assert "\nFix: " in hosted.run("diff", 1).err


@pytest.mark.skipif(not all(map(shutil.which, ("actionlint", "shellcheck"))), reason="it needs both linters")
def test_the_action_its_example_and_our_workflows_pass_actionlint(bare):
    """actionlint reads an action's inputs only, so its steps are also checked as those of a workflow."""
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    example = (ROOT / "examples/github/pevo.yml").read_text().replace("OWNER/prefect-evo@main", "./")
    shutil.copy(ROOT / "action.yml", bare.root)
    shutil.copytree(ROOT / ".github", bare.root / ".github")
    (bare.root / ".github/workflows/example.yml").write_text(example)
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    (bare.root / ".github/workflows/steps.yml").write_text(yaml.safe_dump(steps))
    for command in (["actionlint"], ["shellcheck", ROOT / "scripts/action.sh"]):
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
