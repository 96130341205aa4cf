"""The fronts: the experiments that no other beats on the score and on every cost, or on size."""

import operator
from dataclasses import dataclass

from prefect_evo.change_size import lines_from
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome
from prefect_evo.study.records import CHANGED_LINES, Experiment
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


@dataclass(frozen=True)
class SizePoint:
    experiment: Experiment
    lines: int
    """Those that its whole change from the baseline adds and deletes, tests and changelog entries apart."""
    gain: float
    """Over the baseline, in the score's unit."""


def size_front(study: Study) -> list[SizePoint]:
    """The kept wins that no other beats on both gain and changed lines. The fewest lines come first."""
    epoch = study.epoch()
    baseline, wins = study.get(epoch.baseline), study.wins(epoch)
    lines = _lines_of(study, baseline, wins)
    front: list[SizePoint] = []
    for win in wins:  # The best comes first, so each later point must be smaller.
        if win.id not in lines or (front and lines[win.id] >= front[-1].lines):
            continue
        gain = epoch.objective.gain(win.normalized_score or 0, baseline.normalized_score or 0)
        if front and gain == front[-1].gain:
            front.pop()
        front.append(SizePoint(win, lines[win.id], gain))
    return front[::-1]


def _lines_of(study: Study, baseline: Experiment, wins: list[Experiment]) -> dict[str, int]:
    """A verdict stores them. Git counts those of the other wins, such as imported ones."""
    lines = {win.id: int(win.figures[CHANGED_LINES]) for win in wins if CHANGED_LINES in win.figures}
    trees = {win.id: win.tree for win in wins if win.tree and win.id not in lines}
    if trees and baseline.tree:
        counted = lines_from(study.repo, baseline.tree, trees.values())
        lines |= {name: sum(counted[tree]) for name, tree in trees.items() if tree in counted}
    return lines
