"""An evaluation that has passed, in a form that can be kept in a file and used again."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel

from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.values import Coverage, Evaluation, Sample, StageResult
from prefect_evo.findings import Finding
from prefect_evo.outcome import Outcome
from prefect_evo.study.records import FinalComparison, FinalTest, GateResult, Measurement

_SCORES = ("score", "normalized_score", "spread", "holdout")


class StoredEvaluation(BaseModel):
    """All that a baseline or ship reads of one."""

    outcome: Outcome = Outcome.PASSED
    reason: str = ""
    figures: dict[str, Any] = {}
    """By the names that an experiment has for them."""
    findings: Sequence[Finding] = ()
    calibration: Calibration
    measurements: Sequence[Measurement] = ()
    gates: Sequence[GateResult] = ()
    coverage: Coverage | None = None
    probed_lines: int | None = None
    final: FinalComparison | None = None
    final_test: FinalTest | None = None

    @classmethod
    def of(cls, evaluation: Evaluation) -> Self:
        fields = {name: getattr(evaluation, name) for name in cls.model_fields}
        return cls(**fields | {"figures": evaluation.figures() | {"findings": ()}})

    def as_evaluation(self) -> Evaluation:
        figures, samples = self.figures, list[Sample]()
        if figures.get("score") is not None:
            samples.append(Sample(figures["score"], figures["metrics"], figures["tasks"]))
        scores = {name: figures[name] for name in _SCORES if name in figures}
        verdict = StageResult(
            self.outcome,
            self.reason,
            findings=self.findings,
            samples=samples,
            probed_lines=self.probed_lines,
            **scores,
        )
        results = [verdict, *(StageResult(found=one) for one in (self.coverage, self.final, self.final_test))]
        return Evaluation(
            results, self.calibration, self.measurements, self.gates, figures.get("figures", {})
        )
