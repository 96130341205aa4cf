"""The acceptance rules, on tables and in seeded simulations."""

import itertools
import random

import pytest
import verdicts
from hypothesis import given
from hypothesis import strategies as st

from prefect_evo.core.evaluation.acceptance import (
    Decision,
    NoLossRule,
    WinRule,
    draw_pairs,
    gains_of,
    run_rule,
)
from prefect_evo.core.evaluation.values import Pair, Sample
from prefect_evo.core.objective import Objective

MIN = Objective("min")


def pairs(*gains):
    return [Pair(Sample(100 - gain), Sample(100)) for gain in gains]


@pytest.mark.parametrize(
    ("lead", "gains", "most", "decision"),
    [
        (5, [], None, Decision.MORE),
        (-5, [], None, Decision.REJECT),
        (5, [5, 6, 5, 6], None, Decision.MORE),
        (5, [5, 6, 5, 6, 5], None, Decision.ACCEPT),
        (1, [-3, -2], None, Decision.REJECT),
        (5, [5, 6], 2, Decision.LIKELY),
        (5, [5] * 14 + [-60], None, Decision.ACCEPT),
        (5, [9, -8] * 8, None, Decision.REJECT),
    ],
)
def test_the_rule_for_a_win(lead, gains, most, decision):
    assert WinRule(MIN, *pairs(lead), stored_score=100, spread=1, most_pairs=most)(pairs(*gains)) is decision


def test_the_direction_is_the_objectives():
    rule = WinRule(Objective("max"), *pairs(-5), stored_score=100, spread=1)
    assert rule(pairs(-5, -6, -5, -6, -5)) is Decision.ACCEPT
    assert rule(pairs(5, 6, 5, 6, 5)) is Decision.REJECT


@pytest.mark.parametrize("noise", verdicts.NOISES)
def test_a_change_that_does_nothing_is_rarely_kept_and_cheap(noise):
    kept, runs = verdicts.simulate(noise, 0, 2000)
    assert kept <= 0.01 and runs <= 6


@pytest.mark.parametrize(("gain", "share"), [(2, 0.85), (3, 0.98)])
def test_real_gains_are_kept(gain, share):
    assert verdicts.simulate("Gaussian", gain, 2000)[0] >= share


@given(st.integers())
def test_a_steady_drift_cancels_over_two_pairs(seed):
    clock = iter(range(100))
    fresh = draw_pairs(*[lambda: Sample(next(clock))] * 2, random.Random(seed))
    assert sum(gains_of(MIN, itertools.islice(fresh, 6))) == 0


def test_under_noise_what_gives_nothing_goes_and_what_gives_something_stays():
    rng = random.Random(1)

    def share_dropped(loss, gain):
        draws = (lambda: Sample(loss + rng.gauss(0, 1))), (lambda: Sample(rng.gauss(0, 1)))
        return (
            sum(run_rule(NoLossRule(MIN, gain), *draws, rng)[0] is Decision.ACCEPT for _ in range(300)) / 300
        )

    assert share_dropped(0, gain=10) > 0.9
    assert share_dropped(3, gain=10) < 0.03
    assert share_dropped(1, gain=2) < 0.03
