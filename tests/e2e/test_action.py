"""The GitHub Action, on fresh clones of a bare remote."""

import json
import os
import shutil
import subprocess
import tempfile

import pytest
import yaml
from support.action import GH, ROOT, Job
from support.held import hold
from support.project import cost, git, shell


@pytest.fixture
def hosted(project, monkeypatch):
    project.init(
        "--no-check", "--agent", f'command:cat > "$OUT/$PEVO_EXPERIMENT"; echo Lower it; {cost("$NEXT")}'
    )
    project.commit({})
    git("clone", "-q", "--bare", project.root, "remote.git", cwd=project.outside)
    project.git("remote", "add", "origin", project.outside / "remote.git")
    (gh := project.outside / "gh").write_text(GH)
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.outside}{os.pathsep}{os.environ['PATH']}")
    return project


def checkout(project, branch="main"):
    folder = tempfile.mkdtemp(dir=project.outside)
    git("clone", "-q", "--depth=1", "-b", branch, f"file://{project.outside}/remote.git", ".", cwd=folder)
    return folder


def test_each_night_carries_on_from_the_last_and_there_is_one_pull_request(hosted, monkeypatch):
    def night(score):
        monkeypatch.setenv("NEXT", str(score))
        job = Job(checkout(hosted), "schedule", experiments=1)
        requests = hosted.outside / "requests.json"
        return job, json.loads(requests.read_text()) if requests.exists() else []

    def proposed():
        return git("show", "pevo/default:solution.py", cwd=hosted.outside / "remote.git").split()[2]

    job, requests = night(110)
    assert not (job.failed or requests), job.log
    job, (first,) = night(90)
    assert not job.failed and job.outputs["pull-request"] == first["url"] and proposed() == "90", job.log
    assert (first["head"], first["base"]) == ("pevo/default", "main") and "exp-0002" in job.summary
    hosted.commit({"README": "main has moved"})
    hosted.git("push", "-q", "origin", "main")
    job, (second,) = night(80)
    assert not job.failed and proposed() == "80" and second["body"] != first["body"], job.log
    assert "exp-0001: Lower it" in (hosted.outside / "exp-0004").read_text(), "the first night"

    shell(
        "echo mine > README; git -c user.name=a -c user.email=a@b commit -qam Mine; git push -q",
        checkout(hosted, "pevo/default"),
    )
    job, _ = night(70)
    assert job.failed and "is not pevo's" in job.log and proposed() == "80"
    hosted.ok("pull")
    assert hosted.json("status")["best"]["score"] == 70, "the night's work is pushed, though shipping failed"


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
    base = hosted.git("rev-parse", "HEAD").strip()
    shell(cost(120), hosted.root)
    hosted.commit({})
    hosted.git("push", "-q", "origin", "HEAD:refs/heads/slower")
    job = Job(checkout(hosted, "slower"), "pull_request", base)
    assert job.failed and "HEAD is worse than" in job.summary and "| 100 | 120 |" in job.summary, job.log
    assert not Job(checkout(hosted, "slower"), "pull_request", base, fail_on_regression="false").failed
    assert "stranger's code" in Job(checkout(hosted), "pull_request_target").log


@pytest.mark.skipif(not shutil.which("actionlint"), reason="it needs actionlint")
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
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
