"""The trade-off front: the measured experiments that no other beats on the score and on every cost."""

import operator

from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study

_WON = (Outcome.BASELINE, Outcome.BETTER, Outcome.HELD)
_MEASURED = (*_WON, Outcome.WORSE, Outcome.TIE, Outcome.INCONCLUSIVE, Outcome.LIMIT_EXCEEDED)


def trade_off_front(study: Study) -> list[Experiment]:
    """The best score comes first. It is empty if the study has no second objective."""
    epoch = study.epoch()
    goals = epoch.objective.trade_offs(study.get(epoch.baseline).metrics)
    measured, merits = list[Experiment](), dict[str, list[float]]()
    for one in study.all(Experiment, epoch=epoch.number) if goals else ():
        if one.outcome in _MEASURED and one.score is not None and goals.keys() <= one.metrics.keys():
            others = (Objective(goal).merit(one.metrics[name]) for name, goal in goals.items())
            merits[one.id] = [epoch.objective.merit(one.score), *others]
            measured.append(one)
    front: list[Experiment] = []
    for one in sorted(measured, key=lambda one: merits[one.id], reverse=True):
        if not any(all(map(operator.ge, merits[other.id], merits[one.id])) for other in front):
            front.append(one)
    return front
