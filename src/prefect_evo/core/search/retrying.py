"""Trying the unshipped wins of earlier epochs on the new base. They must earn their place again."""

from collections.abc import Generator, Iterator

from prefect_evo.core.progress import progress
from prefect_evo.core.search.plan import IMPORTED
from prefect_evo.core.search.proposal import record_commit
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Epoch, Experiment, Note, Retry, Status
from prefect_evo.core.store.study import Study
from prefect_evo.core.store.trailers import named_between
from prefect_evo.core.text import listing, one_line

AGENT = "retry"
# A retry that a still newer epoch cut short does not count.
_SETTLED = """SELECT win FROM retries
    LEFT JOIN experiments ON (retries.study, experiment) = (experiments.study, id)
    WHERE retries.study = :study AND status IS NOT 'interrupted'"""


def wins_to_retry(run: LiveRun, *, following: bool) -> Iterator[Experiment]:
    """Committed experiments, each on the best so far. Judge one before asking for the next.

    Unless the run is `following` a branch, only imported wins come.
    """
    study = run.study
    for epoch in study.db.select(Epoch, "number < :now", "number DESC", now=study.epoch().number):
        if not (following or IMPORTED in epoch.fingerprint):
            continue
        settled = {row[0] for row in study.db.query(_SETTLED)}
        where = "status = 'kept' AND parent IS NOT NULL AND epoch = :epoch"
        order = f"standing {'DESC' if epoch.config['goal'] == 'max' else 'ASC'}, number"
        wins = study.db.select(Experiment, where, order, epoch=epoch.number)
        if settled.issuperset(win.id for win in wins):
            continue
        merged = _merged(run, epoch, wins)
        for win in wins:
            if win.id in merged and win.id not in settled:
                study.db.add(Retry(win.id, None))
                _remark(study, win, conflict=False)
        settled |= merged
        path = [step for step in study.path_to(wins[0])[1:] if step.id not in merged]
        whole = f"{epoch.baseline}..{wins[0].id}"
        # Together the steps gain more, which is easier to prove than each of them.
        if len(path) > 1 and settled.isdisjoint([whole, *(step.id for step in path)]):
            retry = yield from _retry(run, whole, study.get(path[0].parent), path)
            if retry and study.get(retry.id).status is Status.KEPT:
                study.db.add(*(Retry(step.id, retry.id) for step in path))
                settled.update(step.id for step in path)
        for win in {one.id: one for one in (*path, *wins)}.values():
            if win.id not in settled:
                yield from _retry(run, win.id, study.get(win.parent), [win], remark=win in path)


def _merged(run: LiveRun, epoch: Epoch, wins: list[Experiment]) -> set[str]:
    """The wins that the new base has, even if shipping left out a part of them."""
    named = named_between(run.study, epoch.base, run.plan.base)
    return {held for win in wins if win.id in named for held in run.study.contained_in(win)}


def _retry(
    run: LiveRun, name: str, start: Experiment, steps: list[Experiment], *, remark: bool = False
) -> Generator[Experiment, None, Experiment | None]:
    study, best, end = run.study, run.study.best(), str(steps[-1].commit)
    shipped = study.repo.is_ancestor(end, run.plan.base)
    tree = best.tree if shipped else study.repo.transplant(str(start.commit), end, str(best.commit))
    if tree in (None, best.tree):
        study.db.add(Retry(name, None))
        if remark:
            _remark(study, steps[-1], conflict=not tree)
        return None
    assert tree
    idea = one_line("; ".join(step.hypothesis for step in steps), 400)
    with study.db.transaction():
        hypothesis = f"{idea} (from {listing(step.id for step in steps)})"
        experiment = study.branch_from(best, agent=AGENT, run=run.number, hypothesis=hypothesis)
        experiment = record_commit(study, experiment, tree)
        study.db.add(Retry(name, experiment.id))
    yield experiment
    return experiment


def _remark(study: Study, win: Experiment, *, conflict: bool) -> None:
    if conflict:
        progress.warning(f"The win of {win.id} conflicts with the new base, so it is left to the agents.")
        study.db.add(Note(f"This won, but no longer applies to the code: {win.hypothesis}", win.id))
    else:
        progress.info(f"The win of {win.id} is in the code already.")
