"""What has been proven of a tree against another, and the proofs that earlier ships have left."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.values import Coverage, Evaluation, Sample, StageResult
from prefect_evo.findings import Finding
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.outcome import Outcome
from prefect_evo.study.records import FinalComparison, FinalTest, GateResult, Measurement

_SCORES = ("score", "normalized_score", "spread", "holdout")


class Proof(BaseModel):
    """All that ship reads of an evaluation that has passed."""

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


def joined(known: Evaluation, fresh: Evaluation) -> Evaluation:
    """One evaluation, in which a check that has run again has only its new findings. The score stays."""
    again = {one.check for one in fresh.findings}
    results = [
        *(replace(one, findings=[f for f in one.findings if f.check not in again]) for one in known.results),
        *(replace(one, samples=()) for one in fresh.results),
    ]
    runs, gates = [*known.measurements, *fresh.measurements], [*known.gates, *fresh.gates]
    return Evaluation(results, fresh.calibration, runs, gates, known.prices)


@dataclass(frozen=True)
class ProofFiles:
    """They stay on this machine. Each is named by all that it depends on."""

    folder: Path
    conditions: object

    def recall(self, *about: object) -> Evaluation | None:
        try:
            return Proof.model_validate_json(locations.read(self._file(about))).as_evaluation()
        except ValueError:
            return None

    def remember(self, evaluation: Evaluation, *about: object) -> None:
        locations.write(
            self._file(about), json.dumps(mask_json(Proof.of(evaluation).model_dump(mode="json")))
        )

    def _file(self, about: object) -> Path:
        return self.folder / f"{hashlib.sha256(ascii((self.conditions, about)).encode()).hexdigest()}.json"
