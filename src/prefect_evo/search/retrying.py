"""Trying wins again on other code: a new base, or a line without a withdrawn step. They must earn it."""

from collections.abc import Generator, Iterator

from prefect_evo.findings import WHOLE_GATE, State, having
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.search.context import RunContext
from prefect_evo.search.epochs import IMPORTED
from prefect_evo.search.origins import merged_alone, origins_of, with_edits
from prefect_evo.study.records import Epoch, Experiment, Kind, Merge, Note, Retry
from prefect_evo.study.store import Study
from prefect_evo.text import listing, one_line


def has_wins_to_retry(study: Study, *, following: bool) -> bool:
    """Whether the epoch that is about to start may begin with wins of earlier ones."""
    settled = study.retried_wins()
    epochs = (one for one in study.all(Epoch) if following or IMPORTED in one.fingerprint)
    return any(win.id not in settled for epoch in epochs for win in study.wins(epoch, held=True))


def wins_to_retry(context: RunContext, *, following: bool) -> Iterator[Experiment]:
    """Committed experiments, each on the best so far. Judge one before asking for the next.

    Unless the run is `following` a branch, only imported wins come.
    """
    study = context.study
    for epoch in reversed(study.all(Epoch)[:-1]):
        if not (following or IMPORTED in epoch.fingerprint):
            continue
        settled, wins = study.retried_wins(), study.wins(epoch, held=True)
        if settled.issuperset(win.id for win in wins):
            continue
        merged = _merged(context, epoch, wins)
        for win in wins:
            if win.id in merged and win.id not in settled:
                study.add(Retry(win.id, None))
                _remark(study, win, conflict=False)
        settled |= merged
        path = [step for step in study.path_to(wins[0])[1:] if step.id not in merged]
        whole = f"{epoch.baseline}..{wins[0].id}"
        # Together the steps gain more, which is easier to prove than each of them.
        if len(path) > 1 and settled.isdisjoint([whole, *(step.id for step in path)]):
            retry = yield from _retry(context, whole, study.get(path[0].parent), path)
            if retry and study.get(retry.id).status.is_win:
                study.add(*(Retry(step.id, retry.id) for step in path))
                settled.update(step.id for step in path)
        for win in {one.id: one for one in (*path, *wins)}.values():
            if win.id not in settled:
                yield from _retry(context, win.id, study.get(win.parent), [win], remark=win in path)


def steps_to_retry(context: RunContext) -> Iterator[Experiment]:
    """The steps that went only because they built on one that breaks a gate, each on the best so far."""
    study = context.study
    settled = study.retried_wins()
    for step in study.all(Experiment, epoch=study.epoch().number, outcome=Outcome.WITHDRAWN):
        culprits = {one.step for one in having(State.FAILED, step.findings) if one.check == WHOLE_GATE}
        if culprits and step.id not in culprits | settled and not study.last(Merge, experiment=step.id):
            yield from _retry(context, step.id, study.get(step.parent), [step], remark=True)


def _merged(context: RunContext, epoch: Epoch, wins: list[Experiment]) -> set[str]:
    """The wins that the new base has, even if shipping left out a part of them."""
    study, alone = context.study, merged_alone(context.study, context.epoch.base)
    named = study.named_between(epoch.base, context.epoch.base) - alone
    merged = {held for win in wins if win.id in named for held in study.contained_in(win)}
    if alone:
        merged |= {win.id for win in wins if alone.issuperset(one.id for one in origins_of(study, [win]))}
    return merged


def _on_best(context: RunContext, start: Experiment, steps: list[Experiment], best: Experiment) -> str | None:
    """The best's tree with these steps, less what the base has taken of them. None if they conflict."""
    study, end = context.study, steps[-1]
    if study.repo.is_ancestor(end.sha, context.epoch.base):
        return best.tree
    alone = merged_alone(study, context.epoch.base)
    if not alone or alone.isdisjoint(one.id for one in origins_of(study, study.path_to(end)[1:])):
        return study.repo.transplant(start.sha, end.sha, best.sha)
    # What was merged may have been polished, and would then conflict with its own first form.
    left = [one for one in origins_of(study, steps) if one.id not in alone]
    tree, conflicting = with_edits(study, best.sha, left)
    if conflicting and tree == best.tree:
        return None
    for edit in conflicting:
        _remark(study, edit, conflict=True)
    return tree


def _retry(
    context: RunContext, name: str, start: Experiment, steps: list[Experiment], *, remark: bool = False
) -> Generator[Experiment, None, Experiment | None]:
    study, best = context.study, context.study.best(extendable=True)
    tree = _on_best(context, start, steps, best)
    if not tree or tree == best.tree:
        study.add(Retry(name, None))
        if remark:
            _remark(study, steps[-1], conflict=not tree)
        return None
    idea = one_line("; ".join(step.hypothesis for step in steps), 400)
    if steps[-1].kind is not Kind.RETRY or len(steps) > 1:
        idea += f" (from {listing(step.id for step in steps)})"
    with study.transaction():
        experiment = study.create(best, kind=Kind.RETRY, agent="retry", run=context.run, hypothesis=idea)
        study.add(Retry(name, experiment.id))
    yield study.attach_commit(experiment, tree)
    return experiment


def _remark(study: Study, win: Experiment, *, conflict: bool) -> None:
    if conflict:
        progress.warning(f"The win of {win.id} conflicts with the new base, so it is left to the agents.")
        study.add(Note(f"This won, but no longer applies to the code: {win.hypothesis}", win.id))
    else:
        progress.info(f"The win of {win.id} is in the code already.")
