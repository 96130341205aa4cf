"""The acceptance rules, on tables and in seeded simulations."""

import itertools
import random

import pytest
import verdicts
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wilcoxon

from prefect_evo.evaluation.acceptance import (
    Decision,
    NoLossRule,
    PrecisionRule,
    WinRule,
    draw_pairs,
    gains_of,
    outcome_of_loser,
    run_rule,
)
from prefect_evo.evaluation.values import Pair, Sample
from prefect_evo.objective import Objective
from prefect_evo.stats.budget import Budget
from prefect_evo.stats.gains import Gains

MIN = Objective("min")
TIMES = st.floats(1e-9, 1e9)


def gains(*percents, objective=MIN):
    return gains_of(objective, [Pair(Sample(100 - one), Sample(100)) for one in percents])


@pytest.mark.parametrize(
    ("percents", "most", "decision"),
    [
        ([-100], 200, Decision.MORE),
        ([-100, 20, 21], 200, Decision.MORE),
        ([-5, -6, -5], 200, Decision.REJECT),
        ([5, 5.5, 5.2, 5.1], 200, Decision.MORE),
        ([5, 5.5, 5.2, 5.1, 5.3], 200, Decision.ACCEPT),
        ([5, 6], 2, Decision.LIKELY),
        ([5 + n / 10 for n in range(19)] + [-60], 200, Decision.ACCEPT),
        ([9, -8] * 8, 16, Decision.REJECT),
        ([9, -8] * 8, 200, Decision.MORE),
        ([0.5, 0.6, 0.55, 0.52, 0.58], 200, Decision.REJECT),
    ],
)
def test_the_rule_for_a_win(percents, most, decision):
    assert WinRule(min_gain=0.01, spread=1)(gains(*percents), most) is decision


def test_the_direction_is_the_objectives():
    higher = [-5, -5.5, -5.2, -5.1, -5.3]
    assert WinRule()(gains(*higher, objective=Objective("max")), 16) is Decision.ACCEPT
    assert WinRule()(gains(*higher), 16) is Decision.REJECT


@pytest.mark.parametrize(
    ("percents", "outcome"),
    [([-5, -6, -5], "worse"), ([-0.7, -1.1, -1.5], "tie"), ([9, -4, 7, -3], "inconclusive")],
)
def test_a_loser_is_called_what_its_interval_shows(percents, outcome):
    assert outcome_of_loser(gains(*percents), 0.01) == outcome


@pytest.mark.parametrize("noise", verdicts.NOISES)
@pytest.mark.parametrize("most", [32, pytest.param(200, marks=pytest.mark.slow)])
def test_a_change_that_does_nothing_is_rarely_kept(noise, most):
    kept, pairs = verdicts.simulate(noise, 0, most, 1500)
    assert kept <= 0.01 and pairs < 0.7 * most


@pytest.mark.parametrize(
    ("noise", "gain", "most", "share"),
    [("Gaussian", 0.5, 200, 0.9), ("spiky", 1, 200, 0.95), ("spiky", 2, 32, 0.9)],
)
def test_real_gains_are_kept(noise, gain, most, share):
    assert verdicts.simulate(noise, gain, most, 400)[0] >= share


@given(st.integers())
def test_a_steady_drift_cancels_over_two_pairs(seed):
    clock = iter(range(100))
    fresh = draw_pairs(*[lambda: Sample(next(clock))] * 2, random.Random(seed))
    assert sum(gains_of(MIN, itertools.islice(fresh, 6)).values) == 0


@given(st.lists(st.tuples(TIMES, TIMES), min_size=2, max_size=20))
def test_a_time_never_falls_by_more_than_all_of_it(scores):
    found = Gains.of(scores, maximize=False)
    low, high = found.bounds()
    assert low <= found.center <= high and found.fraction(high) <= 1


@pytest.mark.parametrize("pairs", [20, 50])
def test_the_interval_leaves_out_zero_when_wilcoxons_test_does(pairs):
    rng, agreed = random.Random(0), set()
    for _ in range(100):
        found = gains(*(rng.gauss(0.3, 1) for _ in range(pairs)))
        low, high = found.bounds()
        agreed.add((not low <= 0 <= high, wilcoxon(found.values, method="exact").pvalue <= 0.05))
    assert agreed == {(True, True), (False, False)}


def test_under_noise_what_gives_nothing_goes_and_what_gives_something_stays():
    rng = random.Random(1)

    def is_dropped(loss, gain):
        fresh = draw_pairs(lambda: Sample(rng.gauss(100 + loss, 1)), lambda: Sample(rng.gauss(100, 1)), rng)
        return run_rule(NoLossRule(gain, 100), MIN, fresh, lambda pairs: 16)[0] is Decision.ACCEPT

    def share_dropped(loss, gain):
        return sum(is_dropped(loss, gain) for _ in range(300)) / 300

    assert share_dropped(0, gain=10) > 0.9
    assert share_dropped(3, gain=10) < 0.03
    assert share_dropped(1, gain=2) < 0.03


def test_a_closing_comparison_goes_on_until_its_interval_is_useful():
    rng = random.Random(2)

    def pairs_taken(spread):
        fresh = draw_pairs(lambda: Sample(rng.gauss(80, spread)), lambda: Sample(rng.gauss(100, spread)), rng)
        return len(run_rule(PrecisionRule(0.2, 0.005), MIN, fresh, lambda pairs: 300)[1])

    assert pairs_taken(1) == 10 and 30 < pairs_taken(12) < 300


@pytest.mark.parametrize(
    ("budget", "each", "pairs"),
    [
        (Budget(120, None), 1, 120),
        (Budget(120, None), 3600, 16),
        (Budget(120, 4), 1, 4),
        (Budget(9e9, None), 1, 500),
    ],
)
def test_the_budget_is_time_between_a_floor_and_a_cap(budget, each, pairs):
    assert budget.pairs(0, 0, each) == pairs
