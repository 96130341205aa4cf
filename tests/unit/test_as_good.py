"""Whether another version of a win is proven as good, on the in-memory runner."""

import random

import pytest
from as_good import passing_share
from simulated import Printed, SimulatedStudy

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.pipeline import AS_GOOD, TRIM
from prefect_evo.stats.budget import allowed_loss


def won(benchmark, score, unit="", **settings):
    config = StudyConfig(**{"benchmark": "python bench.py", "goal": "min", **settings})
    study = SimulatedStudy(benchmark, config, random.Random(0), code={"SCORE": 1000}, unit=unit)
    assert study.judge(SCORE=score).outcome == "better"
    return study


@pytest.mark.parametrize(("score", "outcome"), [(500, "passed"), (499, "passed"), (500.01, "worse")])
def test_an_exact_score_may_be_no_worse_at_all(score, outcome):
    study = won(lambda run: Printed(run.code["SCORE"]), 500)
    assert study.versus(study.last, AS_GOOD, SCORE=score).outcome == outcome


@pytest.mark.parametrize(("score", "outcome"), [(500.2, "passed"), (501, "worse")])
def test_a_count_of_instructions_has_its_resolution(score, outcome):
    study = won(lambda run: Printed(run.code["SCORE"]), 500)
    shape = study.calibration.benchmark.shape.model_copy(update={"source": "the instruction count"})
    study.calibration.benchmark = study.calibration.benchmark.but(shape=shape)
    assert study.versus(study.last, AS_GOOD, SCORE=score).outcome == outcome


@pytest.mark.parametrize("stages", [AS_GOOD, TRIM])
def test_a_step_that_is_small_beside_the_whole_gain_is_still_a_loss(stages):
    rng = random.Random(0)
    study = won(lambda run: Printed(run.code["SCORE"] * rng.gauss(1, 0.01)), 10, "ms", pairing="in-turn")
    for score in (16.3, 10.5):
        assert study.versus(study.last, stages, SCORE=score).outcome == "worse"
    assert study.versus(study.last, stages, COMMENT=1).verdict.passed


def test_a_version_that_is_merely_not_proven_worse_does_not_pass():
    rng = random.Random(0)
    study = won(lambda run: Printed(run.code["SCORE"] * rng.gauss(1, 0.15)), 300, "ms", measure_time=1)
    found = study.versus(study.last, AS_GOOD, COMMENT=1)
    assert found.outcome == "inconclusive" and "where a loss of 3% is allowed" in found.reason


@pytest.mark.parametrize(
    ("gain", "provable", "allowed"),
    [(99, 0.01, 0.03), (0.2, 0.01, 0.02), (0.05, 0.01, 0.01), (0.02, 0.01, 0.005), (0.5, 0.2, 0.03)],
)
def test_the_margin_is_a_small_part_of_the_gain_and_of_the_score(gain, provable, allowed):
    assert allowed_loss(gain, provable) == pytest.approx(allowed)


@pytest.mark.parametrize(("noise", "gain"), [(0.01, 0.05), (0.02, 0.1), (0.03, 0.5)])
def test_the_same_code_mostly_passes_and_a_loss_of_the_margin_seldom_does(noise, gain):
    assert passing_share(noise, gain, seconds=1, margins=0, trials=40) >= 0.85
    assert passing_share(noise, gain, seconds=1, margins=1, trials=100) <= 0.03
