import random
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.project import append, cost

from prefect_evo.core.config.schema import Search
from prefect_evo.core.search.strategies import Candidate, choose, odds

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


@given(st.lists(st.integers(-1000, 1000), min_size=1, max_size=9), st.sampled_from(get_args(StrategyName)))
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


def test_a_run_follows_its_strategy_and_its_seed(project):
    def parents(study):
        project.init("--study", study, gate=None)
        tried = project.optimize(
            *(cost(90 - n) for n in range(6)), flags=["--strategy", "top-k", "--seed", 3]
        )
        return [one["parent"] for one in tried]

    first = parents("first")
    assert first == parents("second") != ["baseline", *(f"exp-000{n}" for n in range(1, 6))]


def test_tasks_have_their_own_direction_under_the_goal_min(project):
    tasks = "'tasks': {'recall': getattr(s, 'RECALL', 5)}, 'tasks_meta': {'recall': {'direction': 'max'}}"
    project.commit(
        {"bench.py": f"import json, solution as s\nprint(json.dumps({{'score': s.COST, {tasks}}}))"}
    )
    project.init(gate=None)
    project.optimize(
        append("COST = 90; RECALL = 9"), append("COST = 80; RECALL = 1"), flags=["--strategy", "argmax"]
    )
    frontier = project.json("frontier", "--strategy", "pareto-per-task")
    assert [(row["id"], row["chance"]) for row in frontier] == [
        ("exp-0002", 0.5),
        ("exp-0001", 0.5),
        ("baseline", 0),
    ]
