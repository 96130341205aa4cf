"""How many runs a baseline and a verdict take, on the in-memory runner."""

import random
from statistics import median

import pytest
from simulated import Printed, SimulatedStudy

from prefect_evo.config.schema import StudyConfig

SEEDS = range(20)


def timing(seed, *, machine, own, **settings):
    """Two runs together share the machine's noise, and each has its own as well."""
    rng = random.Random(seed)

    def benchmark(run):
        time = run.code["TIME"] * run.shared.lognormvariate(0, machine) * rng.gauss(1, own)
        return Printed(2 * time if run.is_together else time)

    config = StudyConfig(benchmark="python bench.py", goal="min", **settings)
    return SimulatedStudy(benchmark, config, rng, code={"TIME": 100}, unit="ms")


def test_a_baseline_whose_pairing_is_clear_takes_fourteen_runs():
    studies = [timing(seed, machine=0.1, own=0.005) for seed in SEEDS]
    assert {len(study.started.measurements) for study in studies} == {14}
    assert all(study.calibration.benchmark.pairing.together for study in studies)


def test_a_timing_runs_in_turn_only_after_the_whole_trial():
    rng = random.Random(0)
    config = StudyConfig(benchmark="python bench.py", goal="min")
    study = SimulatedStudy(
        lambda run: Printed(rng.gauss(200, 30) if run.is_together else rng.gauss(100, 1)),
        config,
        rng,
        unit="ms",
    )
    assert len(study.started.measurements) == 6 + 2 * 8
    assert "no steadier" in study.calibration.benchmark.pairing.reason


@pytest.mark.parametrize(
    ("machine", "time", "outcome", "runs"),
    [(0.02, 70, "better", 10), (0.1, 70, "better", 16), (0.02, 130, "worse", 6), (0.02, 100, "tie", 14)],
)
def test_a_clear_verdict_takes_few_runs(machine, time, outcome, runs):
    verdicts = [timing(seed, machine=machine, own=0.005).judge(TIME=time, VERSION=1) for seed in SEEDS]
    assert {one.outcome for one in verdicts} == {outcome}
    assert median(len(one.measurements) - 1 for one in verdicts) <= runs
