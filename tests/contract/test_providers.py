"""The contract that every provider keeps, and a whole study on each."""

import contextlib
import random
import sys

import pytest
from support import study
from support.clouds import KEY
from support.clouds.choice import LIVE, PROVIDERS, save
from support.server import free_port, wait_until

from prefect_evo.backends.sandbox.provider import CreateRequest
from prefect_evo.backends.start import backend_from, open_executor
from prefect_evo.config.schema import Search, StudyConfig
from prefect_evo.errors import MachineLost
from prefect_evo.evaluation.values import EvaluationRequest, Revision
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.project import find_repo, owner_of
from prefect_evo.workspace.spec import StudySpec

CONTRACT = pytest.mark.parametrize("cloud", PROVIDERS + ["live"] * bool(LIVE), indirect=True)
VENDORS = pytest.mark.parametrize("cloud", PROVIDERS[2:], indirect=True)

pytestmark = pytest.mark.slow


@CONTRACT
def test_a_sandbox_is_labelled_carries_any_bytes_and_is_found_by_gc(project, cloud):
    project.init()
    provider, owner, name = backend_from(cloud.spec), owner_of(find_repo(project.root)), "pevo-0123456789ab"
    with supervised():
        sandbox = provider.create(CreateRequest(name, owner))
    try:
        assert wait_until(lambda: provider.find(owner)) == {name: sandbox} and not provider.find("another")
        with contextlib.closing(provider.connect(sandbox)) as line:
            data = random.Random(0).randbytes(2 * 1024 * 1024)
            assert line.call("cat", data) == data
            assert line.call("""printf %s '"$(id)" `id` é'""") == '"$(id)" `id` é'.encode()
            with pytest.raises(MachineLost, match="it broke"):
                line.call("echo it broke >&2; exit 3")
        assert project.json("gc", "--backend", cloud.spec, "--dry-run")["sandboxes"] == [name]
        assert project.json("gc", "--backend", cloud.spec)["sandboxes"] == [name]
        wait_until(lambda: not provider.find(owner))
    finally:
        provider.destroy(sandbox)


@CONTRACT
def test_commands_are_bounded_and_see_only_the_secrets_that_they_are_given(
    project, cloud, monkeypatch, tmp_path
):
    monkeypatch.setenv("OPENAI_API_KEY", "stays-at-home")
    monkeypatch.setenv("DATA_TOKEN", "it's $ecret")
    project.git("tag", "v1.2")
    repo, log = find_repo(project.root), tmp_path / "log"
    config = StudyConfig(
        benchmark="x", goal="min", timeout=4, pass_env=["DATA_TOKEN"], search=Search(backend=cloud.spec)
    )

    def work(context):
        workspace = context.workspace
        workspace.materialize(repo.head(), tmp_path)
        done = workspace.run(
            'env; printf "\\377 $(git describe --tags)" >&2; head -c 5000000 /dev/zero; exit 3', log
        )
        assert (done.exit_code, done.stderr.tail.text()) == (
            3,
            "\ufffd v1.2",
        ) and done.stdout.tail.total > 5_000_000
        assert b"DATA_TOKEN=[masked]" in log.read_bytes() and b"OPENAI" not in log.read_bytes()
        slow = workspace.run("setsid sleep 600 & echo $! > pid; sleep 600", log)
        assert slow.problem == "timed out after 4 s"
        assert workspace.run('grep "^State:.*[RS] " /proc/$(cat pid)/status', log).exit_code
        papers = workspace.run("ls ../../jobs/*/*/plan ../../jobs/*/*/env 2>/dev/null", log).output
        is_isolated = cloud.settings[0] in ("ssh", "manual")
        assert "/env" not in papers and ("/plan" in papers) != is_isolated

    with supervised(), open_executor(repo, config) as executor:
        head = Revision(id="HEAD", commit=repo.head())
        executor.evaluate(EvaluationRequest.of(StudySpec(repo, config, (), ()), (), head, tmp_path), work)
    wait_until(lambda: not backend_from(cloud.spec).find(owner_of(repo)))


def test_the_study_on_worktrees(project):
    study.prepare(project)
    study.run_and_compare(project, "worktree")


@pytest.mark.parametrize("cloud", PROVIDERS, indirect=True)
def test_the_study_comes_to_the_same_in_sandboxes(project, cloud):
    study.prepare(project)
    study.run_and_compare(project, cloud.spec)
    assert (
        not cloud.alive()
        and not cloud.snapshots
        and not list((project.root / ".git/pevo/sandboxes").iterdir())
    )
    assert KEY.encode() not in project.stored_bytes()


@VENDORS
def test_a_quota_and_a_bad_key_are_explained_without_the_secret(project, cloud, monkeypatch):
    cloud.quota = 0
    assert "raise the quota" in project.refused("provider", "check", cloud.spec)
    monkeypatch.setenv("THE_PROVIDERS", KEY[:-1] + "1")
    other = {"credentials=good": "credentials=bad"}
    spec = save(project, [other.get(word, word).replace("=ak-", "=ak-2") for word in cloud.settings])
    monkeypatch.delenv("THE_PROVIDERS")
    message = project.refused("provider", "check", spec)
    assert "give it a valid key" in message and "5ec2e7" not in message


def test_ssh_refuses_an_unknown_host_key_a_bad_key_and_a_host_that_is_down(project, cloud):
    assert "cores" in project.ok("provider", "check", "ssh:box").out
    down = f"127.0.0.1:{free_port()}"
    assert "Connection refused" in project.refused("provider", "check", f"ssh:{down}")
    assert "Trying the next machine" in project.ok("provider", "check", f"ssh:{down},box").err
    wrong = save(project, [word.replace("/key", "/its") for word in cloud.settings])
    message = project.refused("provider", "check", wrong)
    assert "Permission denied" in message and "PRIVATE KEY" not in message
    cloud.known_hosts.write_text("")
    assert "check its fingerprint" in project.refused("provider", "check", "ssh:box")


def test_bad_backends_are_named(project, monkeypatch):
    project.init()
    for spec in ("aws", "ssh:-oProxyCommand=id", "manual:", "ray", "nowhere"):
        assert "names no backend" in project.refused("optimize", "--backend", spec)
    assert "does not pass its input on" in project.refused("provider", "check", "manual:true")
    monkeypatch.setitem(sys.modules, "e2b", None)
    assert "pip install 'prefect-evo[e2b]'" in project.refused("check", "--backend", "e2b")
    message = project.refused("provider", "add", "e2b", "mine", "api_key=TYPED-IN-THE-OPEN")
    assert "env:NAME" in message and "TYPED" not in message
    assert "`image` is missing" in project.refused("provider", "add", "aws", "mine")
    spec = project.json("provider", "add", "modal", "Listed", "gpu=A100", "--force")["backend"]
    assert spec in project.json("provider", "list") and "--force" in project.refused(
        "provider", "add", "modal", "listed"
    )
