"""`pevo new`: an experiment, and a workspace to make it in."""

import contextlib
import random

from prefect_evo.core.config.load import load_config
from prefect_evo.core.errors import PevoError
from prefect_evo.core.hand.workspaces import AGENT, HandWorkspace
from prefect_evo.core.machines.base import Opener
from prefect_evo.core.machines.local import is_remote
from prefect_evo.core.measure.draft import Draft
from prefect_evo.core.process.locks import first_free
from prefect_evo.core.progress import progress
from prefect_evo.core.search.brief import hand_out_brief
from prefect_evo.core.search.epochs import start_epoch
from prefect_evo.core.search.frontier import choose_parent
from prefect_evo.core.search.plan import make_plan
from prefect_evo.core.search.proposal import prepare_workspace
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment, Handwork, Status
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import one_line
from prefect_evo.core.workspace.files import emptied
from prefect_evo.core.workspace.workspace import Workspace


def run_by_hand(study: Study, *, allow_dirty: bool = True) -> LiveRun:
    """The loop's rules, outside any run. Its plan says whether the stored baseline still stands."""
    config = load_config(study.repo.root, study.name)
    plan = make_plan(study.repo, config, study.latest_epoch(), allow_dirty=allow_dirty)
    return LiveRun(study, plan, None, random.randrange(2**31))


def open_experiment(
    study: Study,
    hypothesis: str,
    parent_name: str | None,
    source_name: str | None,
    *,
    allow_dirty: bool,
    opener: Opener,
) -> HandWorkspace:
    """With a source, the workspace starts with that experiment's edit."""
    run = _with_baseline(study, allow_dirty, opener)
    parent = study.find(parent_name) if parent_name else choose_parent(study, run.config.search, run.rng())
    if parent.status is not Status.KEPT or parent.epoch != study.epoch().number:
        state = "of an earlier epoch" if parent.status is Status.KEPT else parent.status
        raise PevoError(
            f"{parent.id} is {state}, so nothing can build on it.",
            f"pevo frontier lists those that can be built on; --from {parent.id} tries its edit again.",
        )
    source = study.find(source_name) if source_name else None
    start = _with_edit_of(study, source, parent) if source else None
    with contextlib.ExitStack() as stack:
        with study.db.transaction():
            said = one_line(hypothesis, 500) or (source.hypothesis if source else "")
            experiment = study.branch_from(parent, agent=AGENT, hypothesis=said)
            hand = HandWorkspace(study, f"hand-{experiment.number:04d}")
            study.db.add(Handwork(experiment.id, hand.name))
        try:
            stack.enter_context(hand.held())
            workspace = Workspace(run.plan.site, emptied(hand.folder))
            workspace.path.mkdir()
            prepare_workspace(run, experiment, workspace, setup=not is_remote(run.config.search.backend))
            if start:
                workspace.git("read-tree", "--reset", "-u", start)
                workspace.settle(str(parent.tree))
            (hand.folder / "brief.md").write_text(hand_out_brief(run, experiment), encoding="utf-8")
            Draft.of(run.job(experiment, parent)).save(workspace)
            hand.publish()
        except BaseException:
            study.update(experiment, status=Status.INTERRUPTED, reason="its workspace could not be made")
            hand.remove()
            raise
    return hand


def _with_baseline(study: Study, allow_dirty: bool, opener: Opener) -> LiveRun:
    with first_free([study.folder / "slots" / "baseline"]):  # Of several at once, one measures it.
        run = run_by_hand(study, allow_dirty=allow_dirty)
        if run.plan.new_epoch:
            with study.locked(), opener(study.repo, run.config) as machines:
                start_epoch(study, run.plan, machines, None)
            run = run_by_hand(study)
    for warning in run.plan.warnings:
        progress.warning(warning)
    return run


def _with_edit_of(study: Study, source: Experiment, parent: Experiment) -> str:
    if not (source.parent and source.commit):
        raise PevoError(f"{source.id} has no edit.", "pevo tree lists the others.")
    tree = study.repo.transplant(str(study.get(source.parent).commit), source.commit, str(parent.commit))
    if not tree:
        raise PevoError(
            f"The edit of {source.id} conflicts with the files of {parent.id}.",
            f"choose another --parent, or make it again from what pevo diff {source.id} shows.",
        )
    return tree
