"""Benchmarks as people already write them."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefect_evo.process.capture import Stream, masked_chunks
from prefect_evo.scores.read import keywords, read_score
from prefect_evo.scores.reading import NoScore, Output
from prefect_evo.scores.shape import ScoreShape


def read(stdout, metric=None, stderr="", result=None):
    streams = [Stream(keywords([metric] if metric else [])) for _ in range(2)]
    for stream, text in zip(streams, (stdout, stderr), strict=True):
        stream.add(text.encode())
    noted = tuple(list(stream.noted) for stream in streams)
    return read_score(Output(*(stream.tail.text() for stream in streams), noted, result, 2.5), metric)


@pytest.mark.parametrize(
    ("stdout", "metric", "score"),
    [
        ("warming up\n12.5\n\n", None, 12.5),
        ("\ufeff-3e2\r\n", None, -300),
        ("\x1b[32m42\x1b[0m\n", None, 42),
        ('a log line\n{"score": 0.5, "tasks": {"a": 1}}\n', None, 0.5),
        ('{\n  "score": "3"\n}\n', None, 3),
        ('{"accuracy": 0.9, "score": 1}', "accuracy", 0.9),
        ("METRIC total_µs=15200\n", None, 15200),
        ("METRIC ms=9\nMETRIC kb=3\nMETRIC ms=7\ndone\n", "ms", 7),
        ("Speedup: 1.23x\n", "speedup", 1.23),
        ("val_bpb:   0.997900\nsteps: 953\n", "val_bpb", 0.9979),
        ("The accuracy on 500 samples = 0.75\n", "accuracy", 0.75),
        ("loss: 3\nval_loss: 9\nloss: 2\n", "loss", 2),
        ("Requests/sec: 1,234,567.5\n", "requests/sec", 1234567.5),
        ("anything", "wall-time", 2.5),
        ("all done\n4\n", "speed", 4),
        ("METRIC time=1.5\n3.2 s\n", None, 1.5),
        ("latency: 7 ms\n3.2 s\n", "latency", 7),
        ("5 loops, best of 5: 41.2 usec per loop\n3.2 s\n", None, 41.2),
    ],
)
def test_a_score_is_read(stdout, metric, score):
    assert read(stdout, metric).score == score


@pytest.mark.parametrize(
    ("stdout", "metric", "cause"),
    [
        ("", None, "printed nothing"),
        ("took 12 seconds\n", None, "neither a number"),
        ("2 warnings\n", None, "not just a number and its unit"),
        ("3 passed\n", None, "not just a number and its unit"),
        ("200 OK\n", None, "not just a number and its unit"),
        ("12 ms 14 ms\n", None, "not just a number and its unit"),
        ("3 passed\n", "speed", "no figure named"),
        ("1,234 ms\n", None, "ambiguous"),
        ("10-20 ms\n", None, "ambiguous"),
        ("inf ms\n", None, "not a finite"),
        ('{"score": "3 of 4"}', None, "not just a number and its unit"),
        ("METRIC a=1\nMETRIC b=2\n3 s\n", None, "several metrics"),
        ("nan\n", None, "not a finite"),
        ('{"score": Infinity}', None, "not a finite"),
        ('{"score": true}', None, "not a finite"),
        ('{"time": 1}', None, 'no "score"'),
        ("1,234\n", None, "ambiguous"),
        ("METRIC a=1\nMETRIC b=2\n", None, "several metrics"),
        ("time: 3\n", "speed", "no figure named"),
        ("loss: 2\nloss: nan\n", "loss", "not a finite"),
    ],
)
def test_a_doubtful_score_is_no_score(stdout, metric, cause):
    with pytest.raises(NoScore, match=cause):
        read(stdout, metric)


@pytest.mark.parametrize("layout", ["warming up\n{}\n", "\ufeff {} \r\n\r\n", '{{"score": "{}"}}'])
@pytest.mark.parametrize(
    ("figure", "score", "unit"),
    [
        ("11.967 ms", 11.967, "ms"),
        ("11.967ms", 11.967, "ms"),
        ("12.3 ± 0.2 µs", 12.3, "µs"),
        ("12.3 +/- 0.2", 12.3, ""),
        ("1.2 s ± 30 ms", 1.2, "s"),
        ("1m3.5s", 63.5, "s"),
        ("1:03.5", 63.5, "s"),
        ("1,234,567 ops/s", 1234567, "ops/s"),
        ("41.2 usec per loop", 41.2, "usec"),
        ("412 MB", 412, "MB"),
        ("91.5%", 91.5, "%"),
        ("1.23x", 1.23, "x"),
        ("$0.25", 0.25, ""),
    ],
)
def test_a_figure_that_stands_alone_may_have_a_unit(layout, figure, score, unit):
    reading = read(layout.format(figure))
    assert (reading.score, reading.unit) == (score, unit)


def test_units_on_the_last_line_and_in_json_are_converted():
    assert ScoreShape.of(read("1.2 s")).conform(read("900 ms")).score == 0.9
    shape = ScoreShape.of(read("", result=b'{"score": "2 s", "memory": "1 GB", "tasks": {"a": "1 s"}}'))
    later = shape.conform(read("", result=b'{"score": "500 ms", "memory": "250 MB", "tasks": {"a": "5 ms"}}'))
    assert (later.score, later.metrics, later.tasks) == (0.5, {"memory": 0.25}, {"a": 0.005})


def test_a_result_file_is_the_only_source_when_there_is_one():
    result = (
        b'\xef\xbb\xbf{"score": 2, "tasks": {"a": 1}, "tasks_meta": {"a": {"direction": "min"}}, "memory": 7}'
    )
    reading = read("1\n", result=result)
    assert (reading.score, reading.tasks, reading.directions, reading.metrics) == (
        2,
        {"a": 1},
        {"a": "min"},
        {"memory": 7},
    )
    with pytest.raises(NoScore, match="not valid JSON"):
        read("1\n", result=b"")


def test_a_named_figure_may_be_on_stderr():
    assert read("", "time", stderr="time: 4 ms\n").score == 4


def test_a_changed_unit_is_converted():
    first = read("time: 1.2 s", "time")
    shape = ScoreShape.of(first)
    assert shape.conform(read("time: 900 ms", "time")).score == pytest.approx(0.9)
    assert shape.conform(read("time: 1m3.5s", "time")).score == 63.5
    with pytest.raises(NoScore, match="cannot be converted"):
        shape.conform(read("time: 3 MB", "time"))


@given(st.floats(allow_nan=False, allow_infinity=False), st.text())
def test_any_finite_number_survives_any_log_before_it(score, log):
    assert read(f"{log}\n{score!r}\n").score == score


@pytest.mark.parametrize("before", range(65_530, 65_538))
def test_a_secret_is_masked_wherever_the_chunks_fall(tmp_path, before):
    (tmp_path / "output").write_bytes(b"." * (65_536 + before) + b"secret-value" + b"." * 70_000)
    fd = os.open(tmp_path / "output", os.O_RDONLY)
    assert b"".join(masked_chunks(fd, [b"secret-value"])).strip(b".") == b"[masked]"
    os.close(fd)
