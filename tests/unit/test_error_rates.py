"""A quick, seeded version of benchmarks/error_rates.py."""

import pytest
from error_rates import CAPS, SECONDS, WORLDS, Cell, measure, most_by_chance

TRIALS = 10


@pytest.mark.slow
@pytest.mark.parametrize("world", WORLDS)
def test_no_design_keeps_over_one_in_a_hundred_edits_that_do_nothing(world):
    counts = [measure(Cell(world, seconds, cap), TRIALS).false_wins for seconds in SECONDS for cap in CAPS]
    assert max(counts) <= most_by_chance(TRIALS, len(counts) * len(WORLDS))
    assert sum(counts) <= most_by_chance(TRIALS * len(counts), len(WORLDS))


@pytest.mark.parametrize(
    ("world", "seconds", "cap", "power"),
    [
        ("noisy, ms", 200, "no cap", 0.9),
        ("noisy, ms", 3600, "no cap", 0.1),
        ("spiky", 10, "no cap", 0.95),
        ("drifting", 10, "140 runs", 0.5),
        ("seeded", 200, "no cap", 0.8),
        ("fixed seed", 10, "no cap", 0.95),
        ("repeating tasks, 12 borderline", 10, "no cap", 0.4),
    ],
)
def test_slow_drifting_and_lucky_benchmarks_keep_no_ops_rarely_and_gains_often(world, seconds, cap, power):
    rates = measure(Cell(world, seconds, cap), 400)
    assert rates.false_wins <= most_by_chance(400, 7) and rates.power >= power
