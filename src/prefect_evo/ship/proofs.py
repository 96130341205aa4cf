"""What has been proven of a tree against another, and the proofs that earlier ships have left."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from prefect_evo.evaluation.stored import StoredEvaluation
from prefect_evo.evaluation.values import Evaluation
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask_json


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
            return StoredEvaluation.model_validate_json(locations.read(self._file(about))).as_evaluation()
        except ValueError:
            return None

    def remember(self, evaluation: Evaluation, *about: object) -> None:
        locations.write(
            self._file(about), json.dumps(mask_json(StoredEvaluation.of(evaluation).model_dump(mode="json")))
        )

    def _file(self, about: object) -> Path:
        return self.folder / f"{hashlib.sha256(ascii((self.conditions, about)).encode()).hexdigest()}.json"
