"""The decision engine, on tables."""

import itertools
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp, wilcoxon

from prefect_evo.evaluation.comparison import ask_of
from prefect_evo.evaluation.pairs import first_sides
from prefect_evo.evaluation.values import Pair, Sample
from prefect_evo.objective import Objective
from prefect_evo.stats.budget import Budget
from prefect_evo.stats.decide import Answer, Bar, Question, decide, missed_bar
from prefect_evo.stats.design import EXACT, Design, Estimator, Sampler
from prefect_evo.stats.gains import Gains

YES, NO, UNKNOWN, MORE = Answer
RANKS = Design(Sampler.IN_TURN, Estimator.RANKS)
COSTLY = Design(Sampler.IN_TURN, Estimator.RANKS, fewest_pairs=3, is_sparing=True, spread=1, runs=4)
POOLED = replace(COSTLY, estimator=Estimator.POOLED, fewest_pairs=2)
WIN = Question.win(0.01)
TIMES = st.floats(1e-9, 1e9)


def gains(*percents, maximize=False):
    return Gains.of([(100 - one, 100) for one in percents], maximize=maximize)


@pytest.mark.parametrize(
    ("design", "percents", "most", "answer"),
    [
        (RANKS, [-100], 200, MORE),
        (RANKS, [-100, 20, 21], 200, MORE),
        (RANKS, [-5, -6, -5], 200, NO),
        (RANKS, [5, 5.5, 5.2, 5.1], 200, MORE),
        (RANKS, [5, 5.5, 5.2, 5.1, 5.3], 200, YES),
        (RANKS, [5, 6], 2, UNKNOWN),
        (RANKS, [5 + n / 10 for n in range(19)] + [-60], 200, YES),
        (RANKS, [9, -8] * 8, 16, UNKNOWN),
        (RANKS, [9, -8] * 8, 200, MORE),
        (RANKS, [0.5, 0.6, 0.55, 0.52, 0.58], 200, NO),
        (COSTLY, [-1], 6, UNKNOWN),
        (COSTLY, [9, 9.01], 2, UNKNOWN),
        (COSTLY, [3, 3.01, 3.02], 3, UNKNOWN),
        (COSTLY, [9, 10, 9.5], 3, YES),
        (POOLED, [30], 6, MORE),
        (POOLED, [9, 9.01], 6, YES),
        (POOLED, [2, 2.01], 2, UNKNOWN),
        (EXACT, [1], 1, YES),
        (EXACT, [0.99], 1, NO),
    ],
)
def test_the_question_of_a_win(design, percents, most, answer):
    assert decide(gains(*percents), WIN, design, most) is answer


@pytest.mark.parametrize(
    ("question", "maximize", "answer"),
    [
        (Question(), True, YES),
        (Question(), False, NO),
        (Question.loss(), True, NO),
        (Question.loss(), False, YES),
    ],
)
def test_the_direction_is_the_objectives_and_the_questions(question, maximize, answer):
    assert decide(gains(-5, -5.5, -5.2, -5.1, -5.3, maximize=maximize), question, RANKS, 16) is answer


@given(st.integers())
def test_each_side_starts_one_of_two_pairs(seed):
    sides = list(itertools.islice(first_sides(random.Random(seed)), 12))
    assert [one + other for one, other in zip(sides[::2], sides[1::2], strict=True)] == [1] * 6


@given(st.lists(st.tuples(TIMES, TIMES), min_size=2, max_size=20))
def test_a_time_never_falls_by_more_than_all_of_it(scores):
    found = Gains.of(scores, maximize=False)
    low, high = found.bounds()
    assert low <= found.center <= high and found.fraction(high) <= 1


@pytest.mark.parametrize(
    ("pairs", "test"), [(4, lambda one: ttest_1samp(one, 0)), (20, wilcoxon), (50, wilcoxon)]
)
def test_the_interval_leaves_out_zero_when_scipys_test_does(pairs, test):
    rng, agreed = random.Random(0), set()
    for _ in range(100):
        found = gains(*(rng.gauss(0.3, 1) for _ in range(pairs)))
        low, high = RANKS.interval(found)
        agreed.add((not low <= 0 <= high, test(found.values).pvalue <= 0.05))
    assert agreed == {(True, True), (False, False)}


def asked(question, rng, mean, spread, most):
    pairs = (Pair(Sample(rng.gauss(mean, spread)), Sample(rng.gauss(100, spread))) for _ in range(most))
    return ask_of(pairs, Objective("min"), question, replace(RANKS, most_pairs=most))


@pytest.mark.parametrize(
    ("loss", "allowed", "least", "most"), [(0, 2.5, 0.9, 1), (3, 2.5, 0, 0.01), (1, 0.5, 0, 0.01)]
)
def test_no_loss_is_granted_only_within_what_is_allowed(loss, allowed, least, most):
    rng, question = random.Random(1), Question.no_loss(allowed / 100)
    granted = sum(asked(question, rng, 100 + loss, 1, 16).answer is YES for _ in range(300))
    assert least <= granted / 300 <= most


def test_a_question_that_wants_precision_goes_on_until_its_interval_is_useful():
    rng, question = random.Random(2), Question(level=0.025, precision=0.2, floor=0.005)
    steady, noisy = (len(asked(question, rng, 80, spread, 300).pairs) for spread in (1, 12))
    assert steady == 10 and 30 < noisy < 300


@pytest.mark.parametrize(("seconds", "each", "pairs"), [(120, 1, 120), (120, 3600, 16), (9e9, 1, 500)])
def test_the_budget_is_time_between_a_floor_and_a_cap(seconds, each, pairs):
    assert Budget(seconds).pairs(0, 0, each) == pairs


@pytest.mark.parametrize(
    ("percents", "bar"),
    [
        ([-1, 0, 0.2, 0.5, 0.7, 1, 1.5, 3], Bar.ESTIMATE),
        ([-90, 3, 3.5, 4, 4.5, 5, 5.5, 6], Bar.MEAN),
        ([5, 6, 7], Bar.PAIRS),
        ([-4, -2, 1, 3, 5, 7, 9, 12], Bar.INTERVAL),
        ([-1, 2, 4, 5, 6, 8, 9, 12], Bar.LEVEL),
    ],
)
def test_an_answer_that_is_not_yes_has_a_bar_that_it_missed(percents, bar):
    gains = Gains.of([(100 - one, 100) for one in percents], maximize=False)
    question, design = Question.win(0.01), Design(Sampler.IN_TURN, Estimator.RANKS)
    assert decide(gains, question, design, len(percents)) is not Answer.YES
    assert missed_bar(gains, question, design) is bar
