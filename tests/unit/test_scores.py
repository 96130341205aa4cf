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
    ],
)
def test_a_score_is_read(stdout, metric, score):
    assert read(stdout, metric).score == score


@pytest.mark.parametrize(
    ("stdout", "metric", "cause"),
    [
        ("", None, "printed nothing"),
        ("took 12 seconds\n", None, "neither a number"),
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
