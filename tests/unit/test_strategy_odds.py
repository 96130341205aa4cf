"""The choice of a parent, and of an agent."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefect_evo.config.schema import Search
from prefect_evo.registry import STRATEGIES
from prefect_evo.search.agents import AgentStats, draw
from prefect_evo.search.strategies import Candidate, choose, odds

TREE = [
    Candidate("root", 1, {"x": 1, "y": 1}, children=3),
    Candidate("specialist", 2, {"x": 9, "y": 0}, children=0),
    Candidate("middle", 3, {"x": 2, "y": 2}, children=0),
    Candidate("fresh", 4, {"x": 3, "y": 3}, children=0),
    Candidate("best", 5, {"x": 4, "y": 6}, children=4),
]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"strategy": "argmax"}, {"best": 1}),
        ({"strategy": "top-k", "k": 2}, {"best": 0.5, "fresh": 0.5}),
        ({"strategy": "epsilon-greedy", "epsilon": 0.5}, {one.id: 0.1 for one in TREE} | {"best": 0.6}),
        ({"strategy": "softmax", "k": 2, "temperature": 1}, {"best": 0.731, "fresh": 0.269}),
        ({"strategy": "pareto-per-task"}, {"best": 2 / 3, "specialist": 1 / 3}),
        (
            {"strategy": "weighted"},
            {"fresh": 0.588, "middle": 0.294, "best": 0.118, "specialist": 0, "root": 0},
        ),
    ],
)
def test_each_strategy_gives_its_odds(settings, expected):
    assert odds(TREE, Search(**settings)) == pytest.approx(expected, abs=0.001)


@given(st.lists(st.integers(-1000, 1000), min_size=1, max_size=9), st.sampled_from([*STRATEGIES.builtin]))
def test_odds_do_not_depend_on_the_unit_and_the_best_always_has_a_chance(merits, strategy):
    def chances(scale):
        return odds(
            [Candidate(str(n), merit * scale, {}, n % 3) for n, merit in enumerate(merits)],
            Search(strategy=strategy),
        )

    assert sum(chances(1).values()) == pytest.approx(1)
    assert chances(1) == pytest.approx(chances(1024))
    assert chances(1)[str(merits.index(max(merits)))] > 0


def test_a_seed_repeats_the_choices():
    def choices(seed):
        rng = random.Random(seed)
        return [choose(TREE, Search(strategy="top-k"), rng) for _ in range(20)]

    assert choices(1) == choices(1) != choices(2)


def shares(records):
    rng = random.Random(0)
    return Counter(draw(records, rng) for _ in range(1000))


def test_the_bandit_favours_wins_for_the_money_and_starves_nobody_early():
    assert shares({"tried": AgentStats(5, 5, 5, 1, 1), "new": AgentStats(0, 0, 0, None, None)}) == {
        "new": 1000
    }
    assert shares({"good": AgentStats(20, 20, 10, 1, 1), "poor": AgentStats(20, 20, 1, 1, 1)})["good"] > 950
    assert (
        shares({"cheap": AgentStats(20, 20, 5, 900, 0.1), "dear": AgentStats(20, 20, 5, 100, 1)})["cheap"]
        > 950
    )
    assert (
        shares({"few": AgentStats(20, 20, 5, 100, None), "many": AgentStats(20, 20, 5, 900, 0.1)})["few"]
        > 950
    )
    assert (
        400
        < shares({"unknown": AgentStats(9, 9, 3, None, None), "known": AgentStats(9, 9, 3, 5, 5)})["known"]
        < 600
    )
    assert shares({"lucky": AgentStats(1, 1, 1, 1, 1), "unlucky": AgentStats(1, 1, 0, 1, 1)})["unlucky"] > 100
