"""Which runs the closing comparison spends, on the in-memory runner."""

import random

import pytest
from simulated import Printed, SimulatedStudy

from prefect_evo.config.schema import StudyConfig


@pytest.mark.parametrize(("noise", "is_alone"), [(0.01, True), (0.15, False)])
def test_it_starts_with_runs_alone_only_if_they_can_be_precise(noise, is_alone):
    rng = random.Random(0)

    def timing(run):
        load = run.shared.lognormvariate(0, noise) * rng.gauss(1, 0.002)
        return Printed(run.code["SCORE"] * load * (2 if run.is_together else 1))

    config = StudyConfig(benchmark="python bench.py", goal="min")
    study = SimulatedStudy(timing, config, random.Random(0), code={"SCORE": 100}, unit="ms")
    assert study.calibration.benchmark.pairing.together and study.judge(SCORE=80).outcome == "better"
    closing = study.close(study.last)
    purposes = [run.purpose for run in closing.measurements]
    assert closing.final.gain / closing.final.baseline_score == pytest.approx(0.2, abs=0.02)
    assert (purposes.count("headline") == 20, "together" not in purposes) == (is_alone, is_alone)
