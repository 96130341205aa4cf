"""What was shipped and on what evidence: as data, as sentences and as the text of a pull request."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.report.format import gain_line
from prefect_evo.core.report.summary import caveats_on_path
from prefect_evo.core.ship.delivery import ShipOptions, deliver, publish
from prefect_evo.core.ship.evaluator import settings_of
from prefect_evo.core.study.records import Experiment, FinalComparison
from prefect_evo.core.study.store import Study
from prefect_evo.core.text import fenced, format_number, listing, markdown_text
from prefect_evo.hooks.secrets import mask_json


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


def as_it_is(study: Study, experiment: Experiment) -> ShipResult:
    baseline, *steps = study.path_to(experiment)
    caveats = ["It was not measured again.", *caveats_on_path(study, experiment)]
    logs = study.folder / "ships" / experiment.id
    return ShipResult(experiment, baseline.sha, experiment.sha, steps, logs, caveats=caveats)


def deliver_result(study: Study, options: ShipOptions, result: ShipResult) -> dict[str, Any]:
    """The first moment at which anything of the user's changes."""
    config, name = settings_of(study), result.experiment.id
    view: dict[str, Any] = mask_json(
        {
            "experiment": name,
            **deliver(study.repo, options, f"pevo/{study.name}-{name}", result.onto, result.commit),
            "steps": [{"id": step.id, "hypothesis": study.idea_of(step)} for step in result.steps],
            "headline": result.headline and asdict(result.headline),
            **{
                key: getattr(result, key)
                for key in ("onto", "noisy", "unit", "gates", "holdout", "dropped", "caveats")
            },
        }
    )
    text, file = mask_json(pull_request_text(view, config)), result.logs / "pull-request.md"
    result.logs.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    address = publish(study.repo, options, view["branch"], mask_json(config.aim), file)
    return view | {"text": text, "text_file": str(file), "pull_request": address}


def describe_ship_result(result: dict[str, Any]) -> list[str]:
    name, branch = result["experiment"], result["branch"]
    lines = [
        f"{name} is on the branch {branch}. To take it: git merge {branch}"
        if branch
        else f"{name} is in {result['patch']}. To take it: git am {result['patch']}"
    ]
    lines += _findings(result)
    lines.append(f"The text for a pull request is in {result['text_file']}")
    return lines + [line for line in (result["pull_request"],) if line]


def pull_request_text(result: dict[str, Any], config: StudyConfig) -> str:
    commands = [config.benchmark, *(gate.command for gate in config.gates)]
    parts = [
        f"# {markdown_text(config.aim)}",
        "## Changes",
        "\n".join(f"- {markdown_text(step['hypothesis'])} ({step['id']})" for step in result["steps"]),
        f"## Evidence, on {result['onto'][:10]}",
        "\n".join(f"- {markdown_text(line)}" for line in _findings(result)),
        "The benchmark and the gates:",
        fenced("\n".join(commands), "sh"),
    ]
    return "\n\n".join(parts) + "\n"


def _findings(result: dict[str, Any]) -> list[str]:
    lines = []
    if result["headline"]:
        lines.append(gain_line(result["headline"], result["unit"], noisy=result["noisy"]))
    if result["gates"]:
        lines.append(f"These gates pass: {listing(result['gates'], 20)}")
    if held := result["holdout"]:
        lines.append(
            f"Held-out check: from {format_number(held['baseline'])} to {format_number(held['score'])}"
        )
    if result["dropped"]:
        lines.append(f"Left out, since it does as well without: {listing(result['dropped'], 20)}")
    return lines + [f"Caveat: {caveat}" for caveat in result["caveats"]]
