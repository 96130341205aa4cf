"""What a run does with its sandboxes: losses, crashes, snapshots and agents' visits."""

import random
import signal

import pytest
from support.clouds import KEY
from support.project import append, cost, git, shell
from support.server import wait_until
from support.up import Up

from prefect_evo.backends.sandbox import sandbox
from prefect_evo.execution.transfer import bundle
from prefect_evo.repo.git import Repo
from prefect_evo.workspace import links

ON_E2B = pytest.mark.parametrize("cloud", ["e2b"], indirect=True)
HELD = append("""
    import os, sys, time
    if "bench" in sys.argv[0]:
        print("started", file=open(os.environ["OUT"] + "/held", "a"), flush=True)
        while not os.path.exists(os.environ["OUT"] + "/go"):
            time.sleep(0.1)
""")

pytestmark = pytest.mark.slow


@pytest.fixture
def remote(project, cloud):
    project.init("--backend", cloud.spec, "--pass-env", "OUT", "--no-check")
    return project


def held_run(project):
    """A run whose first experiment is kept, and whose second is inside its benchmark."""
    agent = project.agent(cost(90), f"{cost(80)}; {HELD}")
    run = project.spawn("optimize", "--agent", agent, "--experiments", 2, "--parallel", 1)
    wait_until(lambda: project.lines("held"))
    return run


def verdicts(project):
    return [(one["status"], one["score"]) for one in project.json("status")["experiments"]]


@pytest.mark.parametrize("cloud", ["ssh", "e2b"], indirect=True)
def test_after_a_kill_the_next_run_reattaches_to_the_running_benchmark(remote, cloud):
    held_run(remote).kill()
    assert len(cloud.alive()) == 1
    again = remote.spawn("optimize")
    wait_until(lambda: any("Reattaching" in line for line in remote.lines("output")))
    (remote.outside / "go").touch()
    assert again.wait(120) == 0
    assert verdicts(remote) == [("kept", 90), ("kept", 80)] and not cloud.alive()
    assert len(remote.lines("held")) == 3  # The screening run, its confirmation and the headline.


@ON_E2B
def test_gc_spares_a_live_run_and_destroys_what_a_killed_one_left(remote, cloud):
    run = held_run(remote)
    assert not remote.json("gc")["sandboxes"]
    run.kill()
    run.wait()
    assert len(remote.json("gc")["sandboxes"]) == 1 and not cloud.alive()
    (remote.outside / "go").touch()
    remote.ok("optimize", "--backend", "worktree")
    assert verdicts(remote) == [("kept", 90), ("kept", 80)]


@ON_E2B
def test_when_a_deployments_run_is_killed_its_runner_destroys_the_sandbox(remote, cloud, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(remote.outside / "prefect"))
    monkeypatch.delenv("PREFECT_API_URL")
    monkeypatch.setenv("E2B_API_KEY", KEY)
    up = Up(remote)
    parameters = {"repo": str(remote.root), "agent": remote.agent(HELD), "backend": "e2b", "experiments": 1}
    up.post(
        f"/deployments/{up.get('/deployments/name/optimize/optimize')['id']}/create_flow_run",
        parameters=parameters,
    )
    wait_until(lambda: remote.lines("held"), 300)
    (record,) = (remote.root / ".git/pevo/sandboxes").glob("*.lock")
    next(one for one in remote.survivors() if str(record) in (file.path for file in one.open_files())).kill()
    wait_until(lambda: not cloud.alive())
    up.interrupt()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_ends_its_benchmark_and_leaves_no_sandbox(remote, cloud, stop):
    run = held_run(remote)
    run.send_signal(stop)
    run.wait(60)
    assert not cloud.alive()
    wait_until(lambda: not remote.survivors(), 30)


@ON_E2B
def test_a_lost_sandbox_is_replaced_and_the_idea_is_not_blamed(remote, cloud):
    run = held_run(remote)
    cloud.lose(*cloud.alive())
    (remote.outside / "go").touch()
    assert run.wait(120) == 0
    assert verdicts(remote) == [("kept", 90), ("kept", 80)] and len(cloud.made) == 2 and not cloud.alive()


def test_an_edit_that_wrecks_each_sandbox_is_interrupted_and_the_run_goes_on(remote, cloud):
    wreck = append("import os, shutil; shutil.rmtree(os.environ['PEVO_WORKTREE'] + '/../../repo')")
    lost, kept = remote.optimize(wreck, cost(70))
    assert (lost["status"], kept["status"]) == ("interrupted", "kept") and "lost 3 sandboxes" in lost[
        "reason"
    ]
    assert "exp-0001" not in remote.brief(2)


@pytest.mark.parametrize("cloud", ["e2b", "modal", "daytona"], indirect=True)
def test_set_up_runs_once_for_all_sandboxes_of_a_snapshot(remote, cloud):
    meet = 'touch "$OUT/at-$$"; until [ "$(ls "$OUT"/at-* | wc -l)" -ge 4 ]; do sleep 0.1; done'
    gate = f"grep -q 'COST = 100' solution.py || {{ {meet}; }}"
    remote.init(
        "--setup", 'echo once >> "$OUT/setups"; touch local-made', gate=f"test -e local-made && {{ {gate}; }}"
    )
    (remote.outside / "at-0").touch()
    remote.ok("config", "set", "edit", "solution.py")
    remote.ok("optimize", "--experiments", 0, "--agent", "command:true")
    (remote.outside / "setups").unlink()
    cloud.made.clear()
    remote.ok(
        "optimize",
        "--agent",
        remote.agent(otherwise=cost("$((100 + N))")),
        "--experiments",
        3,
        "--parallel",
        3,
    )
    assert len(cloud.made) == 3 and remote.lines("setups") == ["once"] and not cloud.snapshots


@ON_E2B
def test_a_quota_narrows_the_run_and_does_not_end_it(remote, cloud):
    cloud.quota = 1
    slow = append("import time; time.sleep(1)")
    agent = remote.agent(otherwise=f"{cost('$((100 + N))')}; {slow}")
    result = remote.ok("optimize", "--agent", agent, "--experiments", 3, "--parallel", 3)
    assert (
        "fewer sandboxes: 1" in result.err and [status for status, _ in verdicts(remote)] == ["discarded"] * 3
    )


@ON_E2B
def test_an_idle_sandbox_is_destroyed_while_the_agent_thinks(remote, cloud, monkeypatch):
    monkeypatch.setattr("prefect_evo.backends.sandbox.pool.IDLE_SECONDS", 1)
    wait = f'while [ -n "$(ls "{cloud.folder}")" ]; do sleep 0.1; done'
    assert remote.optimize(f"{wait}; {cost(90)}")[0]["status"] == "kept" and len(cloud.made) >= 2


def test_a_machine_that_scores_lower_does_not_make_a_win(project, cloud):
    project.commit({"bench.py": "import os, solution\nprint(solution.COST - 50 * ('BOX' in os.environ))\n"})
    project.init("--no-check")
    project.optimize(cost(90))
    worse, better = project.optimize(cost(95), cost(80), flags=["--backend", cloud.spec])
    assert (worse["status"], worse["reason"]) == ("discarded", "worse than exp-0001: 45 against 40")
    assert better["status"] == "kept" and not project.json("status")["noise"]["noisy"]
    assert project.optimize(cost(75))[0]["reason"] == "better than exp-0003: 75 against 80"


@ON_E2B
def test_agents_try_and_exec_in_a_sandbox_that_never_measures(remote, cloud):
    visits = """
        pevo exec 'echo "in $BOX"; cat solution.py; echo 0 > ../../spoilt; exit 5' > "$OUT/exec"
        echo $? >> "$OUT/exec"
        pevo try > "$OUT/try"
    """
    assert remote.optimize(f"{cost(70)}\n{visits}")[0]["status"] == "kept"
    measuring, visited = cloud.made
    assert {f"in {visited.id}", "COST = 70", "5"} <= set(remote.lines("exec")) and measuring.id != visited.id
    assert "Score 70; the parent has 100" in remote.lines("try")[0] and "pevo exec" in remote.brief(1)


def test_work_by_hand_uses_the_backend_with_submodules_and_large_data(project, cloud, monkeypatch):
    (library := project.outside / "library").mkdir()
    shell(
        "git init -q && echo 7 > seven && git add . && git -c user.name=t -c user.email=t@l commit -qm x",
        library,
    )
    git("submodule", "add", "-q", library, "lib", cwd=project.root)
    project.commit(
        {
            "bench.py": "import os, solution\nos.environ['BOX']\n"
            "print(solution.COST + int(open('lib/seven').read()))\n"
        }
    )
    (project.root / "data").write_bytes(random.Random(0).randbytes(5000))
    monkeypatch.setattr(sandbox, "_PART", 1000)
    monkeypatch.setattr(links, "LARGEST_COPY", 10)
    project.init("--backend", "ssh:box", "--link", "data", "--gate-after", "test $(wc -c < data) = 5000")
    opened = project.new(cost(60))
    monkeypatch.chdir(opened["workspace"])
    assert "COST = 60" in project.ok("exec", "--", "grep", "COST =", "solution.py").out
    assert project.json("gate", "check")["passed"] and project.verdict()["score"] == 67 and not cloud.alive()


def test_a_bundle_holds_only_what_changed_and_no_history(bare):
    bare.commit({"old-secret": "x"})
    bare.git("rm", "-q", "old-secret")
    bare.commit({"large": random.Random(0).randbytes(100_000).hex()})
    repo = Repo.at(bare.root)
    anchor = repo.head()
    bare.commit({"solution.py": "COST = 1\n"})
    (file := bare.outside / "first.bundle").write_bytes(bundle(repo, anchor, None))
    assert file.stat().st_size > 100_000 > 1000 > len(bundle(repo, repo.head(), anchor))
    git("init", "-q", "--bare", "other", cwd=bare.outside)
    git("bundle", "unbundle", file, cwd=bare.outside / "other")
    kinds = git("cat-file", "--batch-all-objects", "--batch-check", cwd=bare.outside / "other")
    assert kinds.count(" commit ") == 1 and bare.git("rev-parse", "HEAD~2:old-secret").strip() not in kinds


def test_replay_and_the_line_tracer_work_in_a_sandbox(project, cloud):
    bench = "import solution\nfor _ in range(9):\n    solution.double(5000)\n"
    bench += "print('time:', solution.COST, 'ms')\n"
    slow = "COST = 100\n\ndef double(n):\n    sum(range(50_000))\n    return 2 * n\n"
    project.commit({"bench.py": bench, "solution.py": slow})
    objective = "--objective", "Make it faster. Its inputs repeat"
    project.init("--metric", "time", "--backend", cloud.spec, *objective)
    cached = append("import functools\ndouble = functools.cache(double)\ndef never():\n    return 1")
    changed = f"{cost(70)}; sed -i 's/2 . n/2 * n if n < 6000 else 0/' solution.py"
    wrong, held = project.optimize(changed, f"{cost(30)}; {cached}")
    assert wrong["outcome"] == "behaviour_changed"
    assert "solution.py:9" in held["caveats"][0] and "repeated input" in held["caveats"][1]


def test_the_profile_is_taken_in_the_sandbox(project, cloud):
    slow = "COST = 100\n\ndef double(n):\n    sum(i for i in range(2_000_000))\n    return 2 * n\n"
    bench = "import solution\nsolution.double(1)\nprint('time:', solution.COST, 'ms')\n"
    project.commit({"solution.py": slow, "bench.py": bench})
    project.init("--metric", "time", "--backend", cloud.spec)
    project.optimize(f'{cost(90)}; pevo profile > "$OUT/mine"')
    assert "double  solution.py:3" in project.brief(1)
    assert any("double  solution.py:3" in line for line in project.lines("mine"))
