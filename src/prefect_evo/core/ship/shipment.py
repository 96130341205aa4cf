"""What was shipped, and on what evidence."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from prefect_evo.core.report.summary import caveats_on_path
from prefect_evo.core.search.combining import idea_of
from prefect_evo.core.ship.delivery import deliver, publish
from prefect_evo.core.ship.dock import settings_of
from prefect_evo.core.ship.request import Request
from prefect_evo.core.ship.wording import pull_request_text
from prefect_evo.core.store.records import Experiment, Headline
from prefect_evo.core.store.study import Study
from prefect_evo.hooks.secrets import mask_json


@dataclass
class Shipment:
    experiment: Experiment
    onto: str
    commit: str
    steps: list[Experiment]
    logs: Path
    headline: Headline | None = None
    noisy: bool = False
    gates: list[str] = field(default_factory=list)
    holdout: dict[str, float | None] | None = None
    dropped: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


def as_it_is(study: Study, experiment: Experiment) -> Shipment:
    baseline, *steps = study.path_to(experiment)
    caveats = ["It was not measured again.", *caveats_on_path(study, experiment)]
    logs = study.folder / "ships" / experiment.id
    return Shipment(experiment, str(baseline.commit), str(experiment.commit), steps, logs, caveats=caveats)


def hand_over(study: Study, request: Request, shipment: Shipment) -> dict[str, Any]:
    """The first moment at which anything of the user's changes."""
    config, name = settings_of(study), shipment.experiment.id
    view: dict[str, Any] = mask_json(
        {
            "experiment": name,
            **deliver(study.repo, request, f"pevo/{study.name}-{name}", shipment.onto, shipment.commit),
            "steps": [{"id": step.id, "hypothesis": idea_of(step)} for step in shipment.steps],
            "headline": shipment.headline and asdict(shipment.headline),
            **{
                key: getattr(shipment, key)
                for key in ("onto", "noisy", "gates", "holdout", "dropped", "caveats")
            },
        }
    )
    text, file = mask_json(pull_request_text(view, config)), shipment.logs / "pull-request.md"
    shipment.logs.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    address = publish(study.repo, request, view["branch"], mask_json(config.aim), file)
    return view | {"text": text, "text_file": str(file), "pull_request": address}
