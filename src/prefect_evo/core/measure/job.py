"""What goes into the measuring half of an experiment, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prefect_evo.core.config.schema import Gate
from prefect_evo.core.errors import Failure
from prefect_evo.core.machines.base import Errand
from prefect_evo.core.measure.bench import Ledger
from prefect_evo.core.measure.ruler import Calibration
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.workspace.site import Site


@dataclass(frozen=True)
class Job:
    """All that measuring needs, as values."""

    site: Site
    candidate: Experiment
    parent: Experiment
    gates: Sequence[Gate]
    calibration: Calibration
    logs: Path
    seed: str

    @property
    def errand(self) -> Errand:
        commits = str(self.parent.commit), str(self.candidate.commit)
        return Errand(self.site, commits, self.logs, errand_name(self.candidate))


def errand_name(experiment: Experiment) -> str:
    return f"{experiment.id} {experiment.attempt} {experiment.commit}"


@dataclass
class Evidence:
    """All that measuring found."""

    ledger: Ledger
    calibration: Calibration
    """The job's, or a noisy one if noise has shown up."""
    failure: Failure | None = None
    better: bool = False
    reason: str = ""
    score: float | None = None
    standing: float | None = None
    spread: float = 0.0
    metrics: dict[str, float] = field(default_factory=dict)
    tasks: dict[str, float] = field(default_factory=dict)
    holdout: float | None = None
    caveats: list[str] = field(default_factory=list)

    def figures(self) -> dict[str, Any]:
        """What goes into the experiment's record."""
        names = ("score", "standing", "spread", "metrics", "tasks", "holdout", "caveats")
        return {name: getattr(self, name) for name in names}
