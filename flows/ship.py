"""From a win in the tree to a branch that is ready to merge."""

import contextlib
from dataclasses import replace
from functools import partial
from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.states import Cancelled

from prefect_evo.blocks.choice import open_machines
from prefect_evo.core.errors import Interrupted
from prefect_evo.core.measure.headline import take_headline
from prefect_evo.core.measure.job import Evidence, Job
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.progress import progress
from prefect_evo.core.project import find_repo
from prefect_evo.core.report.events import title
from prefect_evo.core.report.summary import caveats_on_path
from prefect_evo.core.ship.dock import Dock, no_gain, settings_of
from prefect_evo.core.ship.pieces import Pieces
from prefect_evo.core.ship.placing import Placed, commits_for, place
from prefect_evo.core.ship.request import Request, admit_request
from prefect_evo.core.ship.shipment import Shipment, hand_over
from prefect_evo.core.ship.trimming import MOST_TRIALS, Trimmed, without_pieces, without_steps
from prefect_evo.core.store.catalog import find_study
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.store.study import Study
from prefect_evo.flows.backend import TIDY
from prefect_evo.flows.display import name_run
from prefect_evo.flows.support import discreet_flow, folder_of, obeying_cancel, untagged
from prefect_evo.tasks.measure import measure
from prefect_evo.tasks.trim import does_as_well


@discreet_flow(name="ship", **TIDY)
def ship(
    repo: str,
    *,
    study: str | None = None,
    experiment: str = "best",
    branch: str | None = None,
    onto: str = "HEAD",
    keep_all: bool = False,
    trim: bool = False,
    patch: str | None = None,
    push: str | None = None,
    pull_request: bool = False,
) -> dict[str, Any] | State[Any]:
    """Apply a win to the branch as it is now, drop steps that it does not need, and measure it again.

    Args:
        repo: The absolute path of the repository, on the machine that runs the flow.
        study: The study's name, if it is not the current one.
        experiment: A kept experiment, such as exp-0007.
        branch: The name of the new branch. If empty, pevo/STUDY-EXPERIMENT.
        onto: The branch or commit that it is meant for.
        keep_all: Drop nothing.
        trim: Drop single files and lines too. What no gate or benchmark covers may go, though it is needed.
        patch: Write this file, and make no branch.
        push: Push the branch to this remote.
        pull_request: Push it, and open a pull request with gh.
    """
    request, found = Request(experiment, branch, onto, patch, push, pull_request), find_repo(folder_of(repo))
    try:
        with (
            contextlib.closing(find_study(found, study)) as opened,
            supervised(),
            obeying_cancel(),
            untagged(),
        ):
            win, commit = admit_request(opened, request)
            name_run(f"{title(opened)}, ship {win.id}")
            placed = place(opened, win, commit)
            with open_machines(found, settings_of(opened)) as machines:
                shipment = _prove(opened, win, placed, Dock(opened, win, commit, machines), keep_all, trim)
            view = hand_over(opened, request, shipment)
    except (Interrupted, KeyboardInterrupt):
        return Cancelled(message="Interrupted. Nothing was changed.")
    create_markdown_artifact(view["text"], description="The text for a pull request")
    return view


def _prove(study: Study, win: Experiment, placed: Placed, dock: Dock, keep_all: bool, trim: bool) -> Shipment:
    progress.info(f"Measuring {win.id} on it.")
    job, evidence = _against_branch(dock, "The whole change", placed.tree)
    if not evidence.better:
        raise no_gain(win, evidence, dock)
    caveats, trimmed = caveats_on_path(study, win), Trimmed(placed.tree)
    test = partial(does_as_well, dock, dock.measured(job, evidence))
    if trim and not keep_all:
        trimmed = without_pieces(Pieces(study.repo, placed.onto, placed.tree), test)
    elif not keep_all:
        trimmed = without_steps(study, placed, test)
    if trimmed.exhausted:
        caveats.append(
            f"Only {MOST_TRIALS} of its pieces were tried, so it may hold more that is not needed."
        )
    if trimmed.dropped:
        lean_job, lean = _against_branch(dock, "What is left", trimmed.tree)
        if lean.better:
            job, evidence = lean_job, lean
        else:
            trimmed = Trimmed(placed.tree)
            caveats.append(
                f"Nothing was left out: what remained did not prove itself ({lean.failure or lean.reason})."
            )
    job = replace(job, candidate=dock.measured(job, evidence), calibration=evidence.calibration)
    headline, closing = dock.machines.run(replace(job.errand, name=""), partial(take_headline, job))
    if not headline or headline.gain <= 0:
        closing.reason = "fresh runs show none"
        raise no_gain(win, closing, dock)
    held = (
        {"baseline": dock.branch.holdout, "score": evidence.holdout} if evidence.holdout is not None else None
    )
    return Shipment(
        win,
        placed.onto,
        *commits_for(study, placed, str(job.candidate.tree)),
        dock.logs,
        headline,
        noisy=closing.calibration.benchmark.noisy,
        gates=[gate.name for gate in evidence.ledger.gates],
        holdout=held,
        dropped=trimmed.dropped,
        caveats=[*caveats, *(f"When it was shipped, {caveat}." for caveat in evidence.caveats)],
    )


def _against_branch(dock: Dock, name: str, tree: str) -> tuple[Job, Evidence]:
    job = dock.job(name, tree, dock.branch)
    return job, measure(job, dock.machines)
