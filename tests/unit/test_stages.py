"""The stages and the verdict, each outcome from the edit that earns it."""

import contextvars
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.sources import FILES, committed, judged, started

from prefect_evo.evaluation import pipeline
from prefect_evo.evaluation.result_dir import ResultDir
from prefect_evo.evaluation.values import EvaluationRequest
from prefect_evo.execution.remote_job import RemoteJob
from prefect_evo.outcome import Outcome
from prefect_evo.search.brief import write_brief
from prefect_evo.study.records import NodeGate

# It gives another score on each run, without drawing on chance.
JITTER = 'echo >> "$OUT/count"; SCORE=$((SCORE + $(wc -l < "$OUT/count") % 3))'


@pytest.mark.parametrize(
    ("code", "outcome", "status", "score"),
    [
        ("SCORE=90", "better", "kept", 90),
        ("SCORE=110", "worse", "discarded", 110),
        ("# nothing", "tie", "discarded", 100),
        ("SCORE=90 IN_GATE=false", "gate_failed", "rejected", None),
        ("SCORE=90 AFTER=false", "gate_failed", "rejected", 90),
        ("SCORE=90 MEMORY=21", "limit_exceeded", "rejected", 90),
        ("SCORE=90 HELD=101", "holdout_failed", "rejected", 90),
        ("SCORE=90 IN_BENCH='echo >> gate.sh'", "tampered", "rejected", None),
        ("SCORE=90 IN_GATE='echo score: 90'", "tampered", "rejected", None),
        ("IN_BENCH='exit 1'", "benchmark_failed", "failed", None),
        ("SCORE=fast", "no_score", "failed", None),
        ("IN_BENCH='sleep 60'", "timeout", "failed", None),
    ],
)
def test_each_edit_gets_its_outcome(bare, code, outcome, status, score):
    with started(bare, "--timeout", 3) as run:
        done = judged(run.context, code)
    assert (done.outcome, done.status, done.score, done.phase) == (outcome, status, score, "done")


@pytest.mark.parametrize(
    ("stages", "commands"),
    [
        (pipeline.GATES, ["gate-1"]),
        (pipeline.TRY, ["gate-1", "gate-2", "screen"]),
        (pipeline.EXPERIMENT, ["gate-1", "gate-2", "screen", "confirm", "holdout"]),
    ],
)
def test_a_list_of_stages_runs_its_commands_and_no_others(bare, stages, commands):
    with started(bare) as run:
        request = run.context.request(committed(run.context, "SCORE=90"), stages=stages)
        evaluation = run.context.executor.evaluate(
            EvaluationRequest.model_validate_json(request.model_dump_json())
        )
    assert [gate.name for gate in evaluation.gates] + [
        one.purpose for one in evaluation.measurements
    ] == commands


def test_both_sides_of_a_pair_keep_their_metrics(bare, monkeypatch):
    monkeypatch.setenv("IN_BENCH", JITTER)
    with started(bare) as run:
        evaluation = run.context.executor.evaluate(
            run.context.request(committed(run.context, "SCORE=50 MEMORY=15"))
        )
    pairs = evaluation.comparison.pairs
    assert evaluation.outcome == "better" and len(pairs) >= 5
    assert {(pair.candidate.metrics["memory"], pair.parent.metrics["memory"]) for pair in pairs} == {(15, 10)}


@pytest.mark.parametrize("script", ["bench.sh", "held.sh"])
def test_a_parents_crash_is_not_held_against_the_edit(bare, monkeypatch, script):
    crash = f'[ "$EVO_EXPERIMENT_ID $0" = "baseline {script}" ] && [ -e "$OUT/outage" ] && exit 1'
    monkeypatch.setitem(FILES, "code.sh", f"SCORE=100 MEMORY=10 HELD=100; {crash}; true\n")
    with started(bare, "--noise", "noisy") as run:
        (bare.outside / "outage").touch()
        lost = judged(run.context, "SCORE=50")
        (bare.outside / "outage").unlink()
        assert (lost.outcome, lost.status) == ("infrastructure", "interrupted")
        assert lost.id not in write_brief(
            run.context.study, run.context.config, run.context.study.best(), None, run.context.rng()
        )
        assert judged(run.context, "SCORE=50").outcome == "better"


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (Outcome.WORSE, "duplicate"),
        (Outcome.BENCHMARK_FAILED, "benchmark_failed"),
        (Outcome.TIMEOUT, "better"),
        (Outcome.ABORTED, "better"),
        (Outcome.INFRASTRUCTURE, "better"),
    ],
)
def test_the_same_files_are_measured_again_unless_their_verdict_would_stand(bare, first, again):
    with started(bare) as run:
        run.context.study.finish(judged(run.context, "SCORE=90"), first, "so it ended")
        assert judged(run.context, "SCORE=90").outcome == again


def test_a_gate_of_another_branch_does_not_bar_the_same_files_here(bare):
    with started(bare) as run:
        context, study = run.context, run.context.study
        strict = judged(context, "SCORE=95")
        study.add(NodeGate(strict.id, "strict", "false", "before"))
        assert judged(context, "SCORE=90", strict).outcome == "gate_failed"
        assert judged(context, "SCORE=95\nSCORE=90").outcome == "better"


def test_benchmarks_that_run_side_by_side_have_lanes_of_their_own(bare):
    meet = 'echo $PEVO_LANE >> "$OUT/lanes"; until [ $(wc -l < "$OUT/lanes") -ge 3 ]; do sleep 0.02; done'
    with started(bare, "--lanes", 3, "--timeout", 30) as run, ThreadPoolExecutor(3) as threads:
        edits = [committed(run.context, f"N={number} IN_BENCH='{meet}'") for number in range(3)]
        requests = [run.context.request(edit, stages=["benchmark"]) for edit in edits]
        futures = [
            threads.submit(contextvars.copy_context().run, run.context.executor.evaluate, one)
            for one in requests
        ]
        assert [future.result().score for future in futures] == [100] * 3
    assert sorted(bare.lines("lanes")) == ["0", "1", "2"]


def test_a_node_forgets_the_variables_that_one_evaluation_brought(bare, monkeypatch):
    monkeypatch.setenv("DATA_SET", "small")
    with started(bare, "--pass-env", "DATA_SET") as run:
        edit = committed(run.context, """IN_BENCH='echo $DATA_SET >> "$OUT/seen"'""")
        request = run.context.request(edit, stages=["benchmark"])
        job = RemoteJob(request, "a run", request.commits[0], whole=True)
        monkeypatch.delenv("DATA_SET")
        assert job.run(pipeline.run_all).evaluation.score == 100
    assert bare.lines("seen") == ["small"] and "DATA_SET" not in os.environ


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="It counts Linux's inotify instances.")
def test_many_threads_watch_their_results_with_one_inotify_instance(tmp_path):
    everyone = threading.Barrier(40)

    def publish(number):
        results = ResultDir(tmp_path / str(number))
        with results.watched():
            everyone.wait(30)
            for _ in range(1 + number % 2):
                Path(results.variables["EVO_RESULT_PATH"]).write_text("1")
        return results.published_over(1)

    with ThreadPoolExecutor(40) as threads:
        assert list(threads.map(publish, range(40))) == [False, True] * 20
        assert sum("inotify" in os.path.realpath(fd) for fd in Path("/proc/self/fd").iterdir()) == 1
