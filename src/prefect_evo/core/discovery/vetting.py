"""Turning a proposal down, or not: by `pevo check`, then by the benchmark reviewer."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prefect_evo.core.config.document import FILE_NAME
from prefect_evo.core.config.load import load_config
from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.config.write import write_study
from prefect_evo.core.discovery.proposal import proposed_settings
from prefect_evo.core.discovery.quest import Quest
from prefect_evo.core.errors import AgentFailure, PevoError, Rejection
from prefect_evo.core.git import SYMLINK
from prefect_evo.core.machines.base import Errand, Machine, Machines, T
from prefect_evo.core.measure.job import Evidence
from prefect_evo.core.models.excerpts import excerpts
from prefect_evo.core.models.question import Adviser, Question, as_data, rulings
from prefect_evo.core.prompts import prompt
from prefect_evo.core.search.epochs import examine_base
from prefect_evo.core.search.plan import make_plan
from prefect_evo.core.text import figure, listing, one_line
from prefect_evo.core.workspace.files import emptied
from prefect_evo.core.workspace.workspace import Workspace
from prefect_evo.hooks.secrets import mask_json

_ROOM = 60_000
"""How much of the new files the reviewer reads."""


@dataclass(frozen=True)
class Checked:
    commit: str
    config: StudyConfig
    files: list[str]
    editable: list[str]
    evidence: Evidence

    def view(self) -> dict[str, Any]:
        ruler = self.evidence.calibration.benchmark
        return {
            **self.config.model_dump(include={"objective", "benchmark", "goal", "holdout", "setup", "link"}),
            "gates": [gate.command for gate in self.config.gates],
            **{"commit": self.commit, "files": self.files, "editable": self.editable[:100]},
            **{"score": self.evidence.score, "noisy": ruler.noisy, "spread": ruler.spread},
        }


class _Scratch(Machines):
    """A workspace that leaves no trace of a study."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def run(self, errand: Errand, work: Callable[[Machine], T]) -> T:
        return work(Machine(errand.site, errand.logs, lambda: Workspace(errand.site, emptied(self._folder))))


def check_proposal(quest: Quest, round_: int) -> Checked:
    """Raises a `Rejection`. What would be only a warning for the user's own benchmark counts as one."""
    repo, tree = quest.repo, quest.workspace.snapshot().tree
    changes = repo.changes(quest.base, quest.commit(tree))
    for change in changes:
        if refusal := quest.scope.refusal(change.path) or (
            change.new_mode == SYMLINK and "is a symbolic link"
        ):
            raise Rejection(f"{change.path} {refusal}")
    files = [change.path for change in changes]
    if FILE_NAME not in files:
        raise Rejection(f"it has no {FILE_NAME} that git would commit")
    commit, config = _completed(quest, tree, files)
    try:
        plan = make_plan(repo, config, None, tip=commit)
        evidence = examine_base(
            plan, _Scratch(quest.folder / "measure-000"), "baseline", quest.log(round_, "check")
        )
    except PevoError as error:
        reason, _, output = error.cause.partition("\n")
        raise Rejection(f"pevo check failed. {reason}", output) from None
    if warnings := evidence.calibration.warnings:
        raise Rejection(f"pevo check failed. {' '.join(warnings)}")
    return Checked(commit, config, files, plan.scope.editable_files, evidence)


def _completed(quest: Quest, tree: str, files: list[str]) -> tuple[str, StudyConfig]:
    """Add the user's choices, and protect the new files, so that the check breaks only real code."""
    desk = Workspace(quest.workspace.site, emptied(quest.folder / "settings"))
    desk.materialize(quest.commit(tree), quest.logs)
    proposed = proposed_settings(desk.path)
    values = quest.settings.model_dump(include={"confine", "search", "llm"}, exclude_defaults=True)
    if mask_json(values) != values:  # The agent's command holds a secret.
        del values["search"]
    values["protect"] = list(
        dict.fromkeys([*proposed.protect, *(path for path in files if path != FILE_NAME)])
    )
    values["objective"] = proposed.objective or quest.goal
    write_study(desk.path, proposed.name, {key: value for key, value in values.items() if value})
    return quest.commit(desk.snapshot().tree), load_config(desk.path)


def review_proposal(quest: Quest, round_: int, checked: Checked, reviewer: Adviser) -> None:
    """Raises a `Rejection`, or an `AgentFailure` if there was no ruling. Unread is not passed."""
    repo, evidence = quest.repo, checked.evidence
    ruler, seconds = evidence.calibration.benchmark, evidence.ledger.measurements[0].seconds
    files = excerpts(repo, checked.commit, checked.files, f"{FILE_NAME} {checked.config.benchmark}", _ROOM)
    sections = {
        "The user's goal": quest.goal,
        "The proposed files": files,
        "The code that agents may edit": excerpts(repo, checked.commit, checked.editable, files),
        "Editable": listing(checked.editable, 30),
        "Measured": f"The score is {figure(evidence.score)}, give or take {figure(ruler.spread)}, "
        f"and the held-out score {figure(evidence.holdout)}. A run takes {seconds:.2g} s.",
    }
    terms = quest.log(round_, "reviewer.log"), quest.settings.search.agent_timeout, quest.spend
    said = rulings(reviewer(Question(prompt("benchmark-reviewer"), as_data(sections), *terms)))
    if not said:
        raise AgentFailure("the benchmark reviewer answered with neither PASS nor REJECT")
    for passed, why in said:
        if not passed:
            raise Rejection(f"the benchmark reviewer rejected it: {one_line(why, 1000) or 'no reason given'}")
