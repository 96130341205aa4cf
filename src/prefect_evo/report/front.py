"""The trade-off front: the measured experiments that no other beats on the score and on every cost."""

from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study

_MEASURED = {
    Outcome.BASELINE,
    Outcome.BETTER,
    Outcome.HELD,
    Outcome.WORSE,
    Outcome.TIE,
    Outcome.INCONCLUSIVE,
    Outcome.LIMIT_EXCEEDED,
}


def trade_off_front(study: Study) -> list[Experiment]:
    """The best score comes first. It is empty if the study has no second objective."""
    epoch = study.epoch()
    goals = epoch.objective.trade_offs(study.get(epoch.baseline).metrics)
    merits: list[tuple[tuple[float, ...], Experiment]] = []
    for one in study.all(Experiment, epoch=epoch.number) if goals else ():
        if one.outcome in _MEASURED and one.score is not None and goals.keys() <= one.metrics.keys():
            others = (Objective(goal).merit(one.metrics[name]) for name, goal in goals.items())
            merits.append(((epoch.objective.merit(one.score), *others), one))
    front: list[tuple[tuple[float, ...], Experiment]] = []
    for merit, one in sorted(merits, key=lambda item: item[0], reverse=True):
        if not any(
            all(theirs >= ours for theirs, ours in zip(other, merit, strict=True)) for other, _ in front
        ):
            front.append((merit, one))
    return [one for _, one in front]
