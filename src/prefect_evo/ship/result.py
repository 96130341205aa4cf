"""What was shipped, and on what evidence."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from prefect_evo.evaluation.coverage import UNRUN
from prefect_evo.evaluation.values import Evaluation
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.repo import user_repo
from prefect_evo.report.summary import caveats_on_path
from prefect_evo.ship.delivery import ShipOptions, deliver, publish
from prefect_evo.ship.evaluator import settings_of
from prefect_evo.ship.evidence import Evidence
from prefect_evo.ship.formatting import formatted
from prefect_evo.ship.pull_request import findings, pull_request_text
from prefect_evo.study.records import Epoch, Experiment, FinalComparison
from prefect_evo.study.store import Study


@dataclass
class ShipResult:
    experiment: Experiment
    onto: str
    commit: str
    steps: list[Experiment]
    logs: Path
    headline: FinalComparison | None = None
    noisy: bool = False
    unit: str = ""
    gates: list[str] = field(default_factory=list)
    holdout: dict[str, float | None] | None = None
    dropped: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    final_test: dict[str, Any] | None = None
    removed: str = ""
    """What `--trim` took out, as a diff."""


def caveats_to_ship(study: Study, win: Experiment, verdict: Evaluation) -> list[str]:
    """The study's caveats, the steps' own, and those of ship's runs that no step has.

    Ship lists the lines that nothing ran for the whole change, which outdates the steps' lists.
    """
    own = [
        (step.id, caveat)
        for step in study.path_to(win)
        for caveat in step.caveats
        if not (verdict.coverage and caveat.startswith(UNRUN))
    ]
    new = [one for one in verdict.caveats if one not in {caveat for _, caveat in own}]
    return [
        *study.all(Epoch, number=win.epoch)[0].calibration["warnings"],
        *(f"{name}: {caveat}." for name, caveat in own),
        *(f"When it was shipped, {caveat}." for caveat in new if not caveat.startswith(UNRUN)),
    ]


def with_formatting(study: Study, commit: str, tree: str) -> str:
    """One more commit, if the formatter or the hooks changed anything."""
    if tree == study.repo.tree_of(commit):
        return commit
    trailers = re.findall(r"(?m)^[\w-]+: \S+/\S+$", user_repo.log(study.repo, "-1", "--format=%B", commit))
    return study.repo.commit(tree, commit, "\n".join(["Format the changed files\n", *trailers, ""]))


def as_it_is(study: Study, experiment: Experiment, options: ShipOptions) -> ShipResult:
    baseline, *steps = study.path_to(experiment)
    caveats = ["It was not measured again.", *caveats_on_path(study, experiment)]
    logs = study.folder / "ships" / experiment.id
    tree = study.repo.tree_of(experiment.sha)
    tree = formatted(study.repo, baseline.sha, tree, options.formatter, hooks=options.hooks)
    commit = with_formatting(study, experiment.sha, tree)
    return ShipResult(experiment, baseline.sha, commit, steps, logs, caveats=caveats)


def deliver_result(study: Study, options: ShipOptions, result: ShipResult) -> dict[str, Any]:
    """The first moment at which anything of the user's changes."""
    config, name = settings_of(study), result.experiment.id
    view: dict[str, Any] = mask_json(
        {
            "experiment": name,
            **deliver(study, options, name, result.onto, result.commit),
            "steps": _steps(study, result.steps),
            **asdict(result.evidence),
            "headline": result.headline and asdict(result.headline),
            **{
                key: getattr(result, key)
                for key in (
                    "onto",
                    "noisy",
                    "unit",
                    "gates",
                    "holdout",
                    "final_test",
                    "dropped",
                    "removed",
                    "caveats",
                )
            },
        }
    )
    text, file = mask_json(pull_request_text(view, config)), result.logs / "pull-request.md"
    result.logs.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    address = publish(study, options, view["branch"], mask_json(config.aim), file)
    return view | {"text": text, "text_file": str(file), "pull_request": address}


def _steps(study: Study, steps: list[Experiment]) -> list[dict[str, Any]]:
    """Each with its share of what they gained together in the search."""
    gains = [
        abs((step.normalized_score or step.score or 0) - (study.get(step.parent).normalized_score or 0))
        for step in steps
    ]
    return [
        {"id": step.id, "hypothesis": study.idea_of(step), "share": gain / sum(gains) if any(gains) else None}
        for step, gain in zip(steps, gains, strict=True)
    ]


def describe_ship_result(result: dict[str, Any]) -> list[str]:
    name, branch = result["experiment"], result["branch"]
    lines = [
        f"{name} is on the branch {branch}. To take it: git merge {branch}"
        if branch
        else f"{name} is in {result['patch']}. To take it: git am {result['patch']}"
    ]
    lines += [*findings(result), *(f"Caveat: {caveat}" for caveat in result["caveats"])]
    lines += [f"Not checked: {'; '.join(result['not_checked'])}."] * bool(result["not_checked"])
    lines += [f"The code that was removed:\n{result['removed']}"] * bool(result["removed"])
    lines.append(f"The text for a pull request is in {result['text_file']}")
    return lines + [line for line in (result["pull_request"],) if line]
