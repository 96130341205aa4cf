"""Ray and Dask, with nodes that cannot see the driver's files."""

import contextlib
import os
import shutil
import subprocess
import tempfile

import psutil
import pytest
from support import study
from support.project import append, cost
from support.server import free_port, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["dask", "ray"], indirect=True)]


@pytest.fixture
def cluster(request, project, server, bubblewrap, monkeypatch):
    port, home = free_port(), project.outside / "node"
    home.mkdir()
    # Even with its usage statistics off, Ray's head asks for cloud metadata unless it finds this file.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(home))
    (cache := project.outside / "the cache").mkdir()
    blind = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", project.root, "--tmpfs", cache, "--chdir", home]
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short,
        (home / "log").open("w") as log,
    ):
        address, local = (
            f"127.0.0.1:{port}",
            ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        )
        ray = f"--port {port} --node-ip-address 127.0.0.1 --num-cpus 2 --num-gpus 1"
        ray += f" --include-dashboard false --temp-dir {short}"
        commands = {
            "dask": [
                ["dask", "scheduler", "--port", str(port), *local],
                ["dask", "worker", address, "--nworkers", "2", "--resources", "GPU=1", *local],
            ],
            "ray": [
                ["ray", "start", "--head", "--block", "--object-store-memory", "100000000", *ray.split()]
            ],
        }[request.param]
        env = {**os.environ, "PYTHONUNBUFFERED": "1", "PEVO_CACHE_DIR": str(home / "cache")}
        started = [
            subprocess.Popen([*blind, *command], env=env, stdout=log, stderr=log) for command in commands
        ]
        try:
            wait_until(
                lambda: any(
                    sign in (home / "log").read_text() for sign in ("Registered to", "runtime started")
                )
            )
            yield f"{request.param}:{address}"
        finally:
            for process in started:
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with contextlib.suppress(psutil.Error):
                        member.kill()
                process.wait()


def test_the_study_comes_to_the_same_and_outlasts_a_killed_worker(project, cluster):
    study.prepare(project)
    study.run_and_compare(project, cluster)
    assert not list((project.outside / "the cache").glob("workspaces/*/*/measure-*"))

    hold = append("""
        import os, sys, time
        if "bench" in sys.argv[0] and not os.path.exists(os.environ["OUT"] + "/held"):
            print(os.getpid(), file=open(os.environ["OUT"] + "/held", "w"), flush=True)
            time.sleep(600)
    """)
    run = project.spawn(
        "optimize", "--backend", cluster, "--agent", project.agent(f"{cost(40)}; {hold}"), "--experiments", 1
    )
    benchmark = psutil.Process(int(wait_until(lambda: project.lines("held"))[0]))
    next(parent for parent in benchmark.parents() if parent.name() != "sh").kill()
    assert run.wait(300) == 0, project.lines("output")
    assert project.json("status")["best"]["score"] == 43
    assert not benchmark.is_running() or benchmark.status() == "zombie"

    # Ray names the device that it chose, which shows that it was asked for one.
    seen = 'echo "${OMP_NUM_THREADS-free} $CUDA_VISIBLE_DEVICES" > "$OUT/seen"; python bench.py'
    project.init("--gpus", "5", "--gate-after", "true", benchmark=seen)
    project.ok("optimize", "--backend", cluster, "--agent", "command:true", "--experiments", 0, "--no-check")
    assert project.lines("seen") == ["free 0" if cluster.startswith("ray") else "free 5"]

    if shutil.which("git-lfs"):
        study.with_lfs_data(project)
        project.init("--study", "lfs", "--no-check")
        assert project.json("check", "--backend", cluster)["score"] == 5100
