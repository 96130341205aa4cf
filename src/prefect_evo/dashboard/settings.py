"""Changing a study's search settings from the page."""

from typing import Any

from prefect_evo.config.load import load_config
from prefect_evo.config.write import write_study
from prefect_evo.dashboard.commands import Command
from prefect_evo.errors import PevoError
from prefect_evo.hooks.secrets import mask
from prefect_evo.registry import BACKENDS, parse_spec
from prefect_evo.steering.orders import STEERABLE, steer
from prefect_evo.study.store import Study
from prefect_evo.text import listing, one_line

_CHECK_SECONDS = 240


def change_search(study: Study, search: dict[str, Any]) -> str:
    """Save settings in pevo.toml, pass them to a run under way, and say which of those happened."""
    if others := sorted(search.keys() - STEERABLE):
        raise PevoError(f"The dashboard does not set {listing(others)}.", "use pevo config set.")
    checked = load_config(study.repo.root, study.name, search).search.model_dump(include={*search})
    if "backend" in checked:
        _require_working(study, checked["backend"])
    write_study(study.repo.root, study.name, {"search": checked}, make_current=False)
    if steer(study, checked):
        return "Saved in pevo.toml. The run takes it up from its next experiment."
    return "Saved in pevo.toml, for the next run."


def _require_working(study: Study, backend: str) -> None:
    """Run one short command on a backend, as `pevo provider check` does."""
    if parse_spec(backend)[0] not in (*BACKENDS.paths, "block") or mask(backend) != backend:
        raise PevoError(
            f"{one_line(mask(backend), 80)!r} names no backend, or holds a secret.",
            f"start with one of {listing([*BACKENDS.paths, 'block'], 20)}.",
        )
    if backend != "worktree":
        Command(study, "provider", "check", backend).wait(_CHECK_SECONDS)
