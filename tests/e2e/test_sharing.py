"""A study that travels: through a remote, as a file, and to a worker that keeps nothing."""

import contextlib
import subprocess

import pytest
from support.project import cost, git

from prefect_evo.flows.optimize import optimize

HELD_OUT = 'echo "HELD-OUT-$((6 * 7))"; python bench.py'


@pytest.fixture
def shared(project):
    """A study with one win, pushed to a bare remote."""
    project.init("--holdout", HELD_OUT, "--no-check")
    project.commit({})
    project.remote = project.outside / "remote.git"
    git("clone", "-q", "--bare", project.root, project.remote, cwd=project.outside)
    project.git("remote", "add", "origin", project.remote)
    project.optimize(cost(90))
    project.ok("push")
    return project


def clone(project, name):
    if not (folder := project.outside / name).exists():
        git("clone", "-q", f"file://{project.remote}", folder, cwd=project.outside)
    return contextlib.chdir(folder)


def everything_in(repository):
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=repository, capture_output=True, check=True).stdout


def test_a_colleague_opens_it_goes_on_and_sends_it_back(shared):
    home = shared.json("status")
    assert shared.json("push")["snapshot"] == shared.json("push")["snapshot"]
    with clone(shared, "theirs"):
        assert shared.json("pull")["changed"] and not shared.json("pull")["changed"]
        assert shared.json("status")["experiments"] == home["experiments"]
        assert "+COST = 90" in shared.ok("diff").out and "idea of exp-0001" in shared.ok("logs", "1").out
        (second,) = shared.optimize(cost(80))
        assert (second["parent"], second["epoch"], second["status"]) == ("exp-0001", 1, "kept")
        assert "idea of exp-0001" in shared.brief(2)
        shared.ok("push")
    shared.ok("note", "Written at home meanwhile")
    assert "pevo pull, then" in shared.refused("push")
    shared.ok("pull")
    assert shared.json("status")["best"]["score"] == 80
    assert shared.json("scratchpad")["brief"].count("Written at home meanwhile") == 1
    assert "HELD-OUT-42" in shared.ok("logs", "1", "--holdout").out
    assert any(run["purpose"] == "holdout" for run in shared.json("show", "1", "--holdout")["measurements"])
    shared.ok("push")
    assert (
        shared.git("status", "--short") == ""
        and shared.git("branch", "--format=%(refname)") == "refs/heads/main\n"
    )


def test_held_out_output_and_secrets_stay_home_unless_asked_for(shared, monkeypatch):
    log = shared.root / ".git/pevo/studies/default/exp-0001/attempt-1/late.log"
    log.write_text("only later known to be a secret: hunter2-hunter2")
    monkeypatch.setenv("SERVICE_TOKEN", "hunter2-hunter2")
    shared.ok("push")
    sent = everything_in(shared.remote)
    assert b"to be a secret: [masked]" in sent and b"hunter2" not in sent and b"HELD-OUT-42" not in sent
    shared.ok("push", "--holdout")
    with clone(shared, "theirs"):
        shared.ok("pull")
        assert "HELD-OUT-42" in shared.ok("logs", "1", "--holdout").out


def test_two_writers_never_overwrite_each_other(shared):
    with clone(shared, "theirs"):
        shared.ok("pull")
        shared.optimize(cost(80))
        shared.ok("push")
    shared.optimize(cost(70))
    aside = shared.refused("push").partition("pevo pull --study ")[2].split()[0]
    assert "--replace" in shared.refused("pull") and shared.json("status")["best"]["score"] == 70
    kept = shared.json("pull", "--replace")["kept_as"]
    scores = [shared.json("status", *flag)["best"]["score"] for flag in ((), ("--study", kept))]
    assert scores == [80, 70]
    with clone(shared, "third"):
        shared.ok("pull", "--study", aside)
        assert shared.json("ship", "--study", aside)["headline"]["score"] == 70


def test_one_file_carries_it_and_bad_places_are_named(shared):
    file, other = shared.outside / "the study.bundle", shared.outside / "notes.txt"
    other.write_text("mine")
    for _ in range(2):
        shared.ok("push", "--file", file)
    assert shared.refused("push", "--file", other) and other.read_text() == "mine"
    with clone(shared, "theirs"):
        assert "There is no file" in shared.refused("pull", "--file", "nowhere")
        assert "one of default" in shared.refused("pull", "--study", "typo")
        assert "cannot name a study" in shared.refused("pull", "--study", "../x")
        assert "nowhere" in shared.refused("pull", "nowhere") and "no results" in shared.refused("push")
        assert not shared.json("pull", "--study", "typo", "--optional")["found"]
        assert not (shared.outside / "theirs/.git/pevo/studies/typo").exists()
        shared.ok("pull", "--file", file)
        assert shared.json("status")["best"]["score"] == 90


def test_a_worker_that_starts_with_an_empty_folder_runs_deployments(shared):
    (empty := shared.outside / "empty").mkdir()

    def prefect(*args, cwd=empty):
        done = subprocess.run(["prefect", "--no-prompt", *args], cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    deployments = shared.ok("deployments").out.replace("name: pevo\n", "name: empty\n")
    for name in ("optimize", "ship"):
        deployments = deployments.replace(f"- name: {name}\n", f"- name: {name}-by-url\n")
    (shared.outside / "prefect.yaml").write_text(deployments.replace("triggers:", "unused:"))
    prefect("work-pool", "create", "empty", "--type", "process")
    prefect("deploy", "-n", "optimize-by-url", "-n", "ship-by-url", cwd=shared.outside)
    url, agent = f"repo=file://{shared.remote}", f"agent={shared.agent(cost(80))}"
    for words in (("optimize/optimize-by-url", "-p", "experiments=1", "-p", agent), ("ship/ship-by-url",)):
        prefect("deployment", "run", *words, "-p", url)
        prefect("worker", "start", "--pool", "empty", "--run-once")
    assert "COST = 80" in git("show", "pevo/default-exp-0002:solution.py", cwd=shared.remote)
    shared.ok("pull")
    assert [one["score"] for one in shared.json("status")["experiments"]] == [90, 80]
    assert not list(empty.iterdir()) and not list((shared.outside / "the cache/clones").iterdir())


def test_a_clone_whose_study_cannot_be_pushed_is_kept(shared):
    (hook := shared.remote / "hooks/pre-receive").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    state = optimize(
        f"file://{shared.remote}", agent=shared.agent(cost(80)), experiments=1, return_state=True
    )
    (kept,) = (shared.outside / "the cache/clones").glob("*/*")
    assert state.is_failed() and str(kept) in state.message
    with contextlib.chdir(kept):
        assert shared.json("status")["best"]["score"] == 80
