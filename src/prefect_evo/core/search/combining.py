"""Bringing wins from other branches into the best, one at a time, so that each must earn its place."""

import json
import re
from collections.abc import Callable

from prefect_evo.core.search.proposal import record_commit
from prefect_evo.core.search.run import COMBINE, LiveRun
from prefect_evo.core.store.records import Experiment, Merge
from prefect_evo.core.text import one_line

CONFLICT_SPACING = 4
"""Wins that conflict are often two ways to one gain, so at most one experiment in this many goes to them."""
_NEAREST = 20
# The tuner's wins are left out: each sets every constant.
_UNTRIED = """status = 'kept' AND epoch = :epoch AND parent IS NOT NULL AND constants = '{}' AND id NOT IN (
    SELECT win FROM merges JOIN experiments ON (merges.study, experiment) = (experiments.study, id)
    WHERE merges.study = :study AND status != 'interrupted'
    UNION SELECT value FROM json_each(:known))"""
_IN_FLIGHT = """status = 'running' AND id IN (
    SELECT experiment FROM merges WHERE study = :study AND start IS NULL)"""
_RECENT_CONFLICT = """start IS NOT NULL AND experiment IN (
    SELECT id FROM experiments WHERE study = :study AND number > :since)"""


def idea_of(experiment: Experiment) -> str:
    """Its hypothesis, without a word of merges."""
    return re.sub(r"^Add exp-\d+: ", "", experiment.hypothesis)


class Combiner:
    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._conflicting: set[str] = set()
        self._spent: set[str] = set()

    def next(self, best: Experiment, resolver: Callable[[], str | None]) -> Experiment | None:
        """A merge that is committed or, with conflicts, one for the agent that `resolver` names."""
        run, study = self._run, self._run.study
        if not run.config.search.combine or study.db.first(Experiment, _IN_FLIGHT):
            return None
        order = f"standing {'DESC' if run.config.goal == 'max' else 'ASC'}, number"
        known = json.dumps([*study.contained_in(best), *self._spent])
        wins = study.db.select(Experiment, _UNTRIED, order, _NEAREST, epoch=best.epoch, known=known)
        for win in wins:
            if win.id not in self._conflicting and (experiment := self._start(best, win, None)):
                return experiment
        disputed = next((win for win in wins if win.id in self._conflicting), None)
        recent = study.db.first(Merge, _RECENT_CONFLICT, since=study.last_number() - CONFLICT_SPACING + 1)
        if disputed and not recent and (agent := resolver()):
            return self._start(best, disputed, agent)
        return None

    def _start(self, best: Experiment, win: Experiment, resolver: str | None) -> Experiment | None:
        study, present = self._run.study, self._run.study.contained_in(best)
        fork = [step for step in study.path_to(win) if step.id in present][-1]
        tree, conflicts = study.repo.merge(str(fork.commit), str(win.commit), str(best.commit))
        if tree in (best.tree, win.tree):
            self._spent.add(win.id)
            return None
        if conflicts and not resolver:
            self._conflicting.add(win.id)
            return None
        idea = one_line(idea_of(win), 400)
        start = study.repo.commit(tree, best.commit, "Conflicts to resolve\n") if conflicts else None
        with study.db.transaction():
            agent = resolver if conflicts else COMBINE
            experiment = study.branch_from(
                best, agent=agent, run=self._run.number, hypothesis=f"Add {win.id}: {idea}"
            )
            study.db.add(Merge(experiment.id, win.id, start, conflicts))
            return experiment if conflicts else record_commit(study, experiment, tree)
