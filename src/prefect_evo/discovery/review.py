"""Turning a proposal down, or not: by `pevo check`, then by the benchmark reviewer."""

from dataclasses import dataclass
from typing import Any

from prefect_evo.coding_agents.base import Agent
from prefect_evo.coding_agents.plain import excerpts
from prefect_evo.coding_agents.question import Question, as_data, rulings
from prefect_evo.config.document import FILE_NAME
from prefect_evo.config.load import load_config
from prefect_evo.config.schema import StudyConfig
from prefect_evo.config.write import write_study
from prefect_evo.discovery.discovery import Discovery
from prefect_evo.discovery.proposal import proposed_settings
from prefect_evo.errors import AgentFailure, Failure, PevoError
from prefect_evo.evaluation.repeats import repeats_warning
from prefect_evo.evaluation.values import Evaluation
from prefect_evo.execution.executor import TemporaryExecutor
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.outcome import Outcome
from prefect_evo.prompts import prompt
from prefect_evo.repo.git import SYMLINK
from prefect_evo.search.baseline import evaluate_base
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.text import format_number, listing, one_line
from prefect_evo.workspace.files import emptied, remove
from prefect_evo.workspace.local import Workspace

_ROOM = 60_000
"""How much of the new files the reviewer reads."""


@dataclass(frozen=True)
class Checked:
    commit: str
    config: StudyConfig
    files: list[str]
    editable: list[str]
    evaluation: Evaluation

    def view(self) -> dict[str, Any]:
        model, strength = self.evaluation.calibration.benchmark, self.evaluation.calibration.probe_strength
        return {
            **self.config.model_dump(include={"objective", "benchmark", "goal", "holdout", "setup", "link"}),
            "probe": self.config.probe,
            "probe_strength": strength and str(strength),
            "gates": [gate.command for gate in self.config.gates],
            **{"commit": self.commit, "files": self.files, "editable": self.editable[:100]},
            **{"score": self.evaluation.score, "noisy": model.noisy, "spread": model.spread},
        }


def check_proposal(discovery: Discovery, round_: int) -> Checked:
    """Run `pevo check` on a proposal. An error or a warning raises a `Failure`."""
    repo, tree = discovery.repo, discovery.workspace.snapshot().tree
    changes = repo.changes(discovery.base, discovery.commit(tree))
    for change in changes:
        if refusal := discovery.scope.refusal(change.path):
            raise Failure(Outcome.BAD_EDIT, f"{change.path} {refusal}")
        if change.new_mode == SYMLINK:
            raise Failure(Outcome.BAD_EDIT, f"{change.path} is a symbolic link")
    files = [change.path for change in changes]
    if FILE_NAME not in files:
        raise Failure(Outcome.BAD_EDIT, f"it has no {FILE_NAME} that git would commit")
    commit, config = _completed(discovery, tree, files)
    for used in discovery.folder.glob("measure-*"):
        remove(used)
    try:
        epoch = resolve_epoch(repo, config, tip=commit)
        executor = TemporaryExecutor(discovery.folder)
        evaluation = evaluate_base(epoch, executor, "baseline", discovery.log(round_, "check"))
    except PevoError as error:
        reason, _, output = error.cause.partition("\n")
        raise Failure(Outcome.BAD_EDIT, f"pevo check failed. {reason}", output) from None
    warnings = [*evaluation.calibration.warnings, *repeats_warning(evaluation.calibration.repeats)]
    if evaluation.calibration.benchmark.measures_speed and not config.probe:
        warnings.append(f"The score is a speed, and {FILE_NAME} has no probe.")
    if warnings:
        raise Failure(Outcome.BAD_EDIT, f"pevo check failed. {' '.join(warnings)}")
    return Checked(commit, config, files, epoch.scope.editable_files, evaluation)


def _completed(discovery: Discovery, tree: str, files: list[str]) -> tuple[str, StudyConfig]:
    """Add the user's choices, and protect the new files, so that the check breaks only real code."""
    workspace = Workspace(discovery.workspace.spec, emptied(discovery.folder / "settings"))
    workspace.materialize(discovery.commit(tree), discovery.logs)
    proposed = proposed_settings(workspace.path)
    values = discovery.settings.model_dump(include={"confine", "search", "llm"}, exclude_defaults=True)
    if mask_json(values) != values:  # The agent's command holds a secret.
        del values["search"]
    values["protect"] = [path for path in dict.fromkeys([*proposed.protect, *files]) if path != FILE_NAME]
    values["objective"] = proposed.objective or discovery.goal
    write_study(workspace.path, proposed.name, {key: value for key, value in values.items() if value})
    return discovery.commit(workspace.snapshot().tree), load_config(workspace.path)


def review_proposal(discovery: Discovery, round_: int, checked: Checked, reviewer: Agent) -> None:
    """Have the benchmark reviewer read a proposal. Anything but a pass raises a `Failure`."""
    repo, evaluation = discovery.repo, checked.evaluation
    model, seconds = evaluation.calibration.benchmark, evaluation.measurements[0].seconds
    files = excerpts(repo, checked.commit, checked.files, f"{FILE_NAME} {checked.config.benchmark}", _ROOM)
    sections = {
        "The user's goal": discovery.goal,
        "The proposed files": files,
        "The code that agents may edit": excerpts(repo, checked.commit, checked.editable, files),
        "Editable": listing(checked.editable, 30),
        "Measured": f"The score is {format_number(evaluation.score)}, "
        f"give or take {format_number(model.spread)}, "
        f"and the held-out score {format_number(evaluation.figures()['holdout'])}. "
        f"A run takes {seconds:.2g} s.",
    }
    limits = discovery.log(round_, "reviewer.log"), discovery.settings.search.agent_timeout, discovery.spend
    said = rulings(reviewer.ask(Question(prompt("benchmark-reviewer"), as_data(sections), *limits)))
    if not said:
        raise AgentFailure("the benchmark reviewer answered with neither PASS nor REJECT")
    for passed, why in said:
        if not passed:
            raise Failure(
                Outcome.VETOED,
                f"the benchmark reviewer rejected it: {one_line(why, 1000) or 'no reason given'}",
            )
