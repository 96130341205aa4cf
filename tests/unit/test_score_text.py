"""Figures in free text."""

import random

import pytest
from support.score_reading import after, read

from prefect_evo.scores.reading import NoScore
from prefect_evo.units import convert


@pytest.mark.parametrize(
    ("text", "metric", "score", "unit"),
    [
        ("time 12.5 ms (n=100)", "time", 12.5, "ms"),
        ("time 12 (runs: 100)", "time", 12, ""),
        ("latency 12 errors=0", "latency", 12, ""),
        ("step 5 | loss 0.25 | lr: 0.001", "loss", 0.25, ""),
        ("loss: 0.5 acc: 0.9", "loss", 0.5, ""),
        ("loss=0.5 h=3", "loss", 0.5, ""),
        ("epoch 3 loss 0.5 acc 0.9", "loss", 0.5, ""),
        ("accuracy: 0.9 on the test set", "accuracy", 0.9, ""),
        ("accuracy: 91.5% (183/200)", "accuracy", 91.5, "%"),
        ("time (100 runs): 3.5 s", "time", 3.5, "s"),
        ("time (ms): 12", "time", 12, "ms"),
        ("time in ms: 12", "time", 12, "ms"),
        ("time [s] 1.5", "time", 1.5, "s"),
        ("Maximum resident set size (kbytes): 1234", "maximum resident set size", 1234, "kbytes"),
        ("real\t1m3.500s", "real", 63.5, "s"),
        ("took 1h 2m 3s", "took", 3723, "s"),
        ("took: 2 minutes, 5.5 seconds", "took", 125.5, "s"),
        ("took: 5 s, 20 ms for each", "took", 5, "s"),
        ("elapsed: 1:02:03", "elapsed", 3723, "s"),
        ("elapsed: 1 day, 2 h", "elapsed", 93600, "s"),
        ("Elapsed (wall clock) time (h:mm:ss or m:ss): 1:01.25", "elapsed", 61.25, "s"),
        ("rate: 1'234'567 ops/s", "rate", 1234567, "ops/s"),
        ("rate: 1\u202f234 ops per second", "rate", 1234, "ops/second"),
        ("time_keys   12.3±0.2\u03bcs", "time_keys", 12.3, "\u03bcs"),
        ("time: 12.3 +/- 0.2 ms", "time", 12.3, "ms"),
        ("time: (12.3 ± 0.2) ms", "time", 12.3, "ms"),
        ("time: 1.2 s ± 30 ms", "time", 1.2, "s"),
        ("name    time (ms)   memory (MB)\nlex     3    4\nparse   12.5   480", "parse", 12.5, "ms"),
        ("| name | time [us] |\n|---|---|\n| parse | 12.5 |", "parse", 12.5, "us"),
        ("name    time (ms)   memory (MB)\nparse   12.5   480", "memory", 480, "MB"),
        ("METRIC time=1m3s", "time", 63, "s"),
        ("Speedup: 1.23x", "speedup", 1.23, "x"),
        ("cost: $0.25", "cost", 0.25, ""),
        ("val_bpb  0.99", "val-bpb", 0.99, ""),
        ("The accuracy is 0.75.", "accuracy", 0.75, ""),
        ("latency 99th percentile: 12 ms", "latency", 12, "ms"),
        ("latency p99: 12 ms", "latency", 12, "ms"),
        ("Run 3: 0.9", "run", 0.9, ""),
        ("time taken=3.2s", "time", 3.2, "s"),
        ("passed: 45/50", "passed", 45, ""),
        ("found: 12 items", "found", 12, "items"),
        ("epoch 1 took 900 ms loss: 3\nepoch 2 took 1.1 s loss: 2", "loss", 2, ""),
        ("step 1 loss: 3\nFinal loss: 2", "loss", 2, ""),
        ("size: 1_000 bytes", "size", 1000, "bytes"),
        ('{"stats": {"p50": 1.5, "p99": 9}}', "p50", 1.5, ""),
        ("{'loss': 0.25, 'epoch': 3}", "loss", 0.25, ""),
        ("5000 loops, best of 5: 41.2 usec per loop", "best of 5", 41.2, "usec"),
        ("Benchmark 1: a\n  Time (mean ± \u03c3):  12.0 ms ±  0.1 ms", "time", 12, "ms"),
        ("Mean +- std dev: 8.47 ns +- 0.26 ns", "mean", 8.47, "ns"),
    ],
)
def test_the_figure_that_belongs_to_the_name_is_read(text, metric, score, unit):
    reading = read(text, metric)
    assert (reading.score, reading.unit) == (score, unit)
    assert reading.line == " ".join(text.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("text", "metric", "cause"),
    [
        *(
            (f"time: {figure}", "time", "ambiguous")
            for figure in ("1,234 ms", "1 234 567", "1.234,5", "1:23")
        ),
        *(
            (f"time: {figure}", "time", "ambiguous")
            for figure in ("10-20 ms", "1m30", "0x1f", "1.2.3", "3 x 10^4")
        ),
        ("time: 1 day, 0:00:05", "time", "ambiguous"),
        ("time: 2\ntime: n/a", "time", "not a finite"),
        ("time: <1 ms (n=5)", "time", "not a finite"),
        ("time is unknown (n=100)", "time", "no figure named"),
        ("computing loss for batch=3", "loss", "no figure named"),
        ("time was about 3.2 s count: 100", "time", "more than one number"),
        ("1500 requests 3 errors", "requests", "more than one number"),
        ("parse time: 1 s\nrender time: 2 s", "time", "several cases"),
        ("time for parse: 1 s\ntime for render: 2 s", "time", "several cases"),
        ("name   time\nlex   1\nparse   2", "time", "several rows"),
    ],
)
def test_a_figure_in_doubt_is_refused(text, metric, cause):
    with pytest.raises(NoScore, match=cause):
        read(text, metric)


def test_the_last_of_many_is_not_taken_in_silence():
    assert "appears 2 times" in read("n=10 time: 1\nn=99 time: 2", "time").warnings[0]


@pytest.mark.parametrize(
    ("baseline", "later", "score"),
    [
        ("x: 1.2 Mops/s", "x: 900 Kops/s", 0.9),
        ("x   12.3±0.2\u03bcs", "x   1.1±0.1ms", 1100),
        ("x: 59.5 s", "x: 1m3.5s", 63.5),
        ("x: 12 items", "x: 1 item", 1),
        ("x: 12 widgets", "x: 1 widget", 1),
        ("x: 0.9 on the test set", "x: 0.95 after tuning", 0.95),
        ("x: 0.9 OK", "x: 0.95 EXCELLENT", 0.95),
        ("name  time (us)\nx  600", "name  time (ms)\nx  2", 2000),
    ],
)
def test_a_later_run_is_read_in_the_baselines_unit(baseline, later, score):
    assert after(baseline, later, "x").score == score


LAYOUTS = [
    *(
        "{name}: {figure}",
        "{name}={figure}",
        "{name} {figure}",
        "{name}   {figure}",
        "The {name} was {figure}",
    ),
    *(
        "{name} over 20 runs: {figure}",
        "{name} (n=20): {figure}",
        "| {name} | {figure} |",
        "METRIC {name}={figure}",
    ),
]
BEFORE = ["", "[12:30:45] ", "2024-01-02 10:00:00,123 INFO ", "step 7 ", "n=4 ", "run 3/9: ", "size: 64 KB, "]
AFTER = [
    "",
    " (n=100)",
    " [77 runs]",
    " errors=77",
    ", p99: 77 ms",
    " | rss: 77 MB",
    " over 77 runs",
    " count: 77",
]
DIGITS = ["{:.2f}", "{:,.2f}", "{:.0f}", "{:,.0f}", "{:_.0f}", "{:.6e}"]
UNITS = ["", "ns", "\u00b5s", "ms", "s", "seconds", "MB", "KiB", "ops/s", "Kops/s", "ns/op", "%"]


def written(rng):
    """A figure as a program might print it, with the value and the unit that it means."""
    if rng.random() < 0.2:
        h, m, s = rng.randrange(3), rng.randrange(60), rng.randrange(6000) / 100
        forms = [f"{h}:{m:02}:{s:05.2f}", f"{h * 60 + m}m{s}s", f"{h}h {m}m {s}s", f"{h * 60 + m} min {s} s"]
        return rng.choice(forms), h * 3600 + m * 60 + s, "s"
    digits, unit = rng.choice(DIGITS).format(rng.uniform(1, 10) * 10 ** rng.randrange(8)), rng.choice(UNITS)
    value = float(digits.replace(",", ""))
    if rng.random() < 0.15:
        digits = digits.translate({ord(","): rng.choice(" '\u202f")})
    spread = rng.choice(["", "", "±0.5", " +/- 0.5"]) if unit != "%" else ""
    return f"{digits}{spread}{rng.choice(['', ' ']) if unit else ''}{unit}", value, unit


def test_the_value_read_is_the_one_written_or_a_refusal():
    rng, refused = random.Random(16), 0
    for _ in range(4000):
        name, layout = rng.choice(["time", "peak rss", "requests", "val_loss"]), rng.choice(LAYOUTS)
        figure, value, unit = written(rng)
        line = rng.choice(BEFORE) + layout.format(name=name, figure=figure) + rng.choice(AFTER)
        try:
            reading = read(f"starting 77 workers\n{line}\ndone\n", name)
        except NoScore:
            refused += 1
            continue
        assert convert(reading.score, reading.unit, unit) == pytest.approx(value, rel=1e-9), line
    assert refused < 600
