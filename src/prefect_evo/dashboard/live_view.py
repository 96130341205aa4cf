"""What the page asks for every second: the run, its settings, and the words that agents were sent."""

import hashlib
import time
from dataclasses import replace
from typing import Any

from prefect_evo.backends.sandbox.records import SandboxRecords
from prefect_evo.config.load import load_config
from prefect_evo.errors import PevoError
from prefect_evo.hooks.conversations import conversations
from prefect_evo.registry import STRATEGIES
from prefect_evo.repo.project import place_of
from prefect_evo.report.branches import branches_revision
from prefect_evo.report.format import command
from prefect_evo.report.limits import limits_of
from prefect_evo.report.profiles import profile_file
from prefect_evo.report.status import agent_results, run_lines, waiting_lines
from prefect_evo.report.summary import overview
from prefect_evo.steering import directives
from prefect_evo.steering.orders import standing_orders
from prefect_evo.study.records import Directive, Note, Run
from prefect_evo.study.store import Study
from prefect_evo.text import duration, listing

_CLOSED_DIRECTIVES = 5


def live_view(study: Study) -> dict[str, Any]:
    """Its `revision` changes whenever one of the other views may have."""
    summary, last = overview(study), study.last_run()
    settings = _settings(study, study.live_run())
    has_profile = summary.best and profile_file(study, summary.best.id).exists()
    steady = replace(summary, time=None)  # The passing of time alone is no reason to load a view again.
    revision = repr((steady, study.revision(), study.last(Note), has_profile, branches_revision(study)))
    failed = last and last.stop == "error" and f"The last run ended with an error: {last.stop_reason}"
    return {
        **settings,
        "revision": hashlib.sha256(revision.encode()).hexdigest(),
        "objective": summary.objective or settings["objective"],
        "epoch": summary.epoch,
        "optimize": command(study.name, "optimize"),
        "run_error": failed or None,
        "run_lines": run_lines(summary),
        "waiting": waiting_lines(summary),
        "budgets": [{"share": one.share, "text": one.text} for one in limits_of(study, last)] if last else [],
        "strategies": [*STRATEGIES.paths],
        "directives": _directives(study),
        "notes": [vars(note) for note in reversed(study.all(Note, experiment=None))],
        "agents": [{"name": one["agent"], "results": agent_results(one)} for one in summary.agents],
        "conversations": conversations(place_of(study.repo))[-20:],
        "sandboxes": [
            {
                "name": one.name,
                "backend": one.backend,
                "experiment": one.resume_key.partition(" ")[0],
                "age": duration(time.time() - one.created_at),
            }
            for one in SandboxRecords(study.repo).all()
            if not one.is_snapshot
        ],
    }


def _settings(study: Study, run: Run | None) -> dict[str, Any]:
    """Those of the run under way, or else of the next, and what is wrong with pevo.toml."""
    steered = run and run.settings["search"] | standing_orders(study, run.number).search
    try:
        config = load_config(study.repo.root, study.name)
    except PevoError as error:
        return {"search": steered, "objective": "", "problem": str(error)}
    return {"search": steered or config.search.model_dump(), "objective": config.aim, "problem": None}


def _directives(study: Study) -> list[dict[str, Any]]:
    """All that stand, and then the latest that no longer do."""
    newest = study.all(Directive)[::-1]
    closed = [one for one in newest if one.closed_at][:_CLOSED_DIRECTIVES]
    views = []
    for directive in (*(one for one in newest if not one.closed_at), *closed):
        view = directives.view(study, directive)
        if directive.closed_at:
            view["state"] = "ended" if directive.run else "withdrawn"
        views.append(view | {"delivered_to": listing(view["delivered_to"], 3)})
    return views
