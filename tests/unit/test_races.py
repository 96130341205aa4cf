"""When a race of two versions has its answer, on made-up times."""

import itertools

import pytest

from prefect_evo.replay.players import Cost
from prefect_evo.replay.races import Race, run_races


def race_of(ratios, allowed=0.88):
    """The last ratio goes on, with a little noise."""
    noise = (ratios[-1] + step / 1000 for step in itertools.count())
    times = itertools.chain(ratios, noise)
    race = Race(None, allowed)
    run_races([race], lambda _: [(Cost(cpu=next(times)), Cost(cpu=1.0))], lambda: -1)
    return race


@pytest.mark.parametrize("ratios", [[0.99, 0.74, 1.0], [0.74, 0.99, 1.0], [0.55, 0.99, 1.0]])
def test_one_lucky_pair_does_not_hide_a_loss(ratios):
    assert race_of(ratios).seems_lost


@pytest.mark.parametrize(("ratios", "pairs"), [([0.5], 2), ([0.8, 0.82], 2), ([0.9, 0.8, 0.8], 3)])
def test_a_gain_passes_on_few_pairs(ratios, pairs):
    race = race_of(ratios)
    assert not race.seems_lost and len(race.pairs) == pairs


@pytest.mark.parametrize(
    ("cpu", "wall", "seconds"),
    [(1.0, 4.0, 1.0), (0.01, 4.0, 4.0), (2.0, 1.0, 1.0)],
    ids=["on a busy machine", "waiting", "on two cores"],
)
def test_a_workload_is_sized_by_its_time_on_an_idle_machine(cpu, wall, seconds):
    assert Cost(cpu=cpu, wall=wall).seconds == seconds
