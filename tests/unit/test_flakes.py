"""Commands that fail by chance, or beside a copy of themselves."""

import contextvars
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.server import free_port, wait_until
from support.sources import committed, judged, started

from prefect_evo.report.summary import overview
from prefect_evo.search.closing import compare_with_baseline
from prefect_evo.study.records import Kind

JITTER = 'SCORE=$SCORE.0$((10 + $(wc -l < "$OUT/count") * 37 % 89))'


def every(number, then, counter="count"):
    """Shell code that does something on each so many of its runs."""
    return (
        f'echo >> "$OUT/{counter}"; if [ $(($(wc -l < "$OUT/{counter}") % {number})) = 0 ]; then {then}; fi'
    )


def side_by_side(context, *edits):
    requests = [context.request(committed(context, edit)) for edit in edits]
    with ThreadPoolExecutor(len(edits)) as threads:
        running = [
            threads.submit(contextvars.copy_context().run, context.executor.evaluate, one) for one in requests
        ]
        return [(one.result().outcome, one.result().score) for one in running]


def test_a_benchmark_that_crashes_now_and_then_loses_no_win(bare, monkeypatch):
    monkeypatch.setenv("IN_BENCH", f"{every(20, 'echo connection reset >&2; exit 1')}; {JITTER}")
    with started(bare, seed=1) as run:
        best = None
        for score in (99, 98, 97, 96):
            best = judged(run.context, f"SCORE={score}", best)
            assert best.outcome == "better", best.reason
        compare_with_baseline(run.context)
        summary = overview(run.context.study)
    assert summary.headline.gain == pytest.approx(4, abs=0.1)
    assert any("The benchmark is flaky" in caveat for caveat in summary.caveats)


def test_one_failure_of_the_parent_is_retried(bare, monkeypatch):
    once = '[ $EVO_EXPERIMENT_ID = baseline ] && rm "$OUT/outage" 2> /dev/null && exit 1'
    monkeypatch.setenv("IN_BENCH", f'echo >> "$OUT/count"; {once}; {JITTER}')
    with started(bare, seed=1) as run:
        (bare.outside / "outage").touch()
        assert judged(run.context, "SCORE=70").outcome == "better"
    assert not (bare.outside / "outage").exists()


def test_a_baseline_that_fails_once_is_retried_and_its_flaky_test_is_named(bare, monkeypatch):
    failure = "echo 'FAILED tests/test_net.py::test_fetch - Timeout'; exit 1"
    monkeypatch.setenv("IN_GATE", f'if rm "$OUT/flake" 2> /dev/null; then {failure}; fi')
    (bare.outside / "flake").touch()
    with started(bare) as run:
        (bare.outside / "flake").touch()
        assert judged(run.context, "SCORE=90").outcome == "better"
        assert any(
            "flaky" in one and "test_net.py::test_fetch" in one for one in overview(run.context.study).caveats
        )


def test_an_edit_whose_gate_failed_by_chance_can_be_measured_again(bare, monkeypatch):
    monkeypatch.setenv("IN_GATE", '! rm "$OUT/flake" 2> /dev/null')
    with started(bare) as run:
        (bare.outside / "flake").touch()
        assert judged(run.context, "SCORE=90").outcome == "gate_failed"
        assert judged(run.context, "SCORE=90", kind=Kind.MANUAL).outcome == "better"


def test_an_edit_that_makes_a_flaky_gate_fail_more_often_is_not_kept(bare, monkeypatch):
    monkeypatch.setenv("IN_GATE", '! rm "$OUT/flake" 2> /dev/null')
    (bare.outside / "flake").touch()
    with started(bare) as run:
        (bare.outside / "own").write_text("\n")
        done = judged(run.context, f"SCORE=90 IN_GATE='{every(2, 'exit 1', 'own')}'")
    assert done.outcome == "gate_failed" and "it fails more often" in done.reason


def test_a_benchmark_with_a_fixed_file_runs_alone(bare, monkeypatch):
    monkeypatch.setenv("IN_BENCH", 'echo $SCORE > "$OUT/out.txt"; sleep 0.3; SCORE=$(cat "$OUT/out.txt")')
    monkeypatch.setattr("tempfile.tempdir", str(bare.outside))
    with started(bare) as run:
        assert "out.txt" in run.context.study.epoch().calibration["exclusive"]["the benchmark"]
        assert side_by_side(run.context, "SCORE=101", "SCORE=98") == [("worse", 101), ("better", 98)]


@pytest.mark.parametrize(("variable", "name"), [("IN_BENCH", "the benchmark"), ("IN_GATE", "gate gate-1")])
def test_a_command_with_a_fixed_port_runs_alone(bare, monkeypatch, variable, name):
    serve = f"import socket, time; s = socket.create_server(('127.0.0.1', {free_port()})); time.sleep(0.7)"
    monkeypatch.setenv(variable, f'python -S -c "{serve}" || exit 1')
    with started(bare) as run:
        assert list(run.context.study.epoch().calibration["exclusive"]) == [name]
        assert side_by_side(run.context, "SCORE=99", "SCORE=98") == [("better", 99), ("better", 98)]


def test_time_in_which_we_were_suspended_is_no_timeout(tmp_path):
    script = """if True:
        import os, pathlib
        from prefect_evo.process.command import run_command
        from prefect_evo.process.supervisor import supervised
        with supervised():
            words = ["sh", "-c", "touch began; until [ -e go ]; do sleep 0.05; done"]
            here = pathlib.Path.cwd()
            print(run_command(words, cwd=here, env=os.environ, timeout=3, log=here / "log").problem)
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        wait_until((tmp_path / "began").exists)
        os.kill(process.pid, signal.SIGSTOP)
        time.sleep(3.5)
        os.kill(process.pid, signal.SIGCONT)
        time.sleep(0.3)
        (tmp_path / "go").touch()
        assert process.stdout.read() == b"None\n"
