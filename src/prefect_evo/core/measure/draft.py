"""An agent's own look at unfinished work. It counts for nothing: only the measuring half decides."""

import os
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from prefect_evo.core.config.schema import Gate
from prefect_evo.core.errors import Failure
from prefect_evo.core.measure.bench import Bench, Ledger
from prefect_evo.core.measure.job import Job
from prefect_evo.core.measure.ruler import Ruler
from prefect_evo.core.text import figure
from prefect_evo.core.workspace.base import BaseWorkspace
from prefect_evo.core.workspace.site import Site
from prefect_evo.core.workspace.workspace import Workspace


class Draft(BaseModel):
    """What `pevo try` needs. It lies beside the workspace, so that a confined agent needs no store."""

    site: Site
    experiment: str
    gates: list[Gate]
    ruler: Ruler | None
    """None while the benchmark itself is being written."""
    tests: dict[str, int]
    parent_score: float | None
    relayed: bool = False
    """Whether the run makes the attempt, on another machine."""

    @classmethod
    def of(cls, job: Job) -> "Draft":
        return cls(
            site=job.site,
            experiment=job.candidate.id,
            gates=list(job.gates),
            ruler=job.calibration.benchmark,
            tests=job.calibration.tests,
            parent_score=job.parent.score,
        )

    def save(self, workspace: Workspace) -> None:
        held_back = {"site": {"config": {"holdout", "search", "llm"}}}
        (workspace.folder / "draft.json").write_text(
            self.model_dump_json(exclude=held_back), encoding="utf-8"
        )

    @classmethod
    def around(cls, folder: Path) -> tuple["Draft", Workspace] | None:
        for tree in (folder, *folder.parents):
            if tree.name == "tree" and (file := tree.parent / "draft.json").is_file():
                draft = cls.model_validate_json(file.read_bytes())
                site = draft.site
                if "PEVO_CONFINED" in os.environ:  # Already inside the agent's confinement.
                    site = replace(site, config=site.config.model_copy(update={"confine": False}), links=())
                return draft, Workspace(site, tree.parent)
        return None

    def attempt(self, workspace: BaseWorkspace, *, benchmark: bool) -> tuple[bool, str]:
        """Whether the work passes as it lies, and a report for the agent."""
        bench = Bench(
            workspace, self.experiment, Ledger(self.experiment, 1, workspace.scratch / "try"), draft=True
        )
        try:
            bench.gates(self.gates, "before", self.tests)
            if not benchmark:
                return True, "The gates that come before the benchmark pass."
            with bench.workspace.lane(alone=not self.ruler or self.ruler.noisy) as number:
                reading = bench.score("try", self.ruler, number)
            bench.require_limits(reading.metrics)
            bench.gates(self.gates, "after", self.tests)
        except Failure as failure:
            return False, f"Not passing: {failure}.\n{failure.detail}".strip()
        if not self.ruler:
            return True, f"The gates pass. Score {figure(reading.score)}, read from {reading.source}."
        noise = f" One run varies by about {figure(self.ruler.spread)}." if self.ruler.noisy else ""
        scores = f"Score {figure(reading.score)}; the parent has {figure(self.parent_score)}"
        return True, f"The gates pass. {scores}, and the goal is {bench.config.goal}.{noise}"
