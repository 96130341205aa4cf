"""Holding runs to the baseline's shape, and upgrading stored studies."""

import pytest
from support import benchmark_output as tools
from support.score_reading import after, read

from prefect_evo.scores.reading import RESULT_FILE, NoScore
from prefect_evo.scores.shape import ScoreShape, reread

TWO = tools.criterion_text({"a": 2, "b": 8}, "ms")


def test_every_metric_takes_the_baselines_unit_or_is_dropped():
    baseline = "memory: 480 MB\nMETRIC load=2 s\nsize: 3 kB\n1"
    reading = after(baseline, "memory: 1.9 GB\nMETRIC load=500ms\nsize: 3 ms\n1", limited=["memory", "size"])
    assert (reading.metrics, reading.metric_units) == (
        {"memory": 1900, "load": 0.5},
        {"memory": "MB", "load": "s"},
    )


def test_an_added_case_does_not_move_the_score():
    reading = after(TWO, tools.criterion_text({"tiny": 1, "a": 2000, "b": 8000}, "us"))
    assert (reading.score, reading.unit, reading.tasks) == (4, "ms", {"tiny": 1, "a": 2, "b": 8})


@pytest.mark.parametrize(
    ("baseline", "later", "metric", "cause"),
    [
        (TWO, tools.criterion_text({"a": 2}, "ms"), None, "dropped tasks that the baseline reported: b"),
        (TWO, tools.criterion_text({"a": 0, "b": 99}, "ms"), None, "a is not above zero"),
        (TWO, tools.criterion_text({"a": 0.1}, "ms") + TWO, None, "appears 2 times, but once"),
        (TWO, TWO + "0.1", None, "came from the last line"),
        ("time: 2 s", "time: 2 MB", "time", "cannot be converted"),
        ("time: 2 s", "time: 2", "time", "cannot be converted"),
    ],
    ids=range(6),
)
def test_a_run_of_another_shape_is_refused(baseline, later, metric, cause):
    with pytest.raises(NoScore, match=cause):
        after(baseline, later, metric)


def stored(source, unit="", tasks=()):
    return ScoreShape(source=source, unit=unit, mentions=1, tasks=list(tasks), directions={})


@pytest.mark.parametrize(
    ("writer", "unit", "metric", "score"),
    [
        (tools.pytest_benchmark_table, "us", "work", 600),
        (tools.google_benchmark_table, "us", "work", 600),
        (tools.pyperf_text, "us", "work", 600),
        (tools.asv_text, "us", "work", 600),
        (tools.cargo_bench_text, "ms", "work", 600e6),
        (tools.vitest_table, "ms", "work", 1.6667),
        (tools.go_text, "ns", "BenchmarkWork-2", 600),
    ],
)
def test_a_study_that_was_read_rightly_carries_on(writer, unit, metric, score):
    log = writer({"work": 600}, unit)
    shape = reread(stored(f"the figure {metric}"), metric, [], [(log, score, {})])
    assert shape.reader == 2 and shape.conform(read(log, metric)).score == score


def test_a_study_that_was_misread_is_told_what():
    fast, slow = (
        tools.pytest_benchmark_table({"work": value}, unit) for value, unit in [(600, "us"), (2, "ms")]
    )
    said = reread(stored("the figure work"), "work", [], [(fast, 600, {}), (slow, 2, {})])
    assert said.startswith("a kept experiment's score was read as 2, but is 2000 us")
    said = reread(stored("the figure t"), "t", [], [("a t: 1\nb t: 2", 2, {})])
    assert "the baseline's score was read as 2, but is in doubt: several cases" in said
    runs = [("5\nmemory: 480 MB", 5, {"memory": 480}), ("4\nmemory: 1.9 GB", 4, {"memory": 1.9})]
    said = reread(stored("the last line"), None, ["memory"], runs)
    assert said == "a kept experiment's memory was read as 1.9, but is 1900 MB"


def test_a_source_that_left_no_log_carries_over():
    old = stored(RESULT_FILE, tasks=["a"])
    for log in ("", "memory: 7 MB"):
        shape = reread(old, None, ["memory", "wall-time"], [(log, 3, {"memory": 7, "wall-time": 9})])
        reading = shape.conform(read(result='{"score": 2, "memory": 8, "tasks": {"a": 1}}'))
        assert (shape.reader, shape.tasks, reading.score, reading.metrics) == (2, ["a"], 2, {"memory": 8})
