"""When a run stops starting experiments, and why."""

import threading
import time
from typing import NamedTuple

from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import count, figure


class Stop(NamedTuple):
    rule: str
    reason: str


class StopRules:
    def __init__(self, study: Study, config: StudyConfig, run: int | None) -> None:
        self.started = 0
        self.asked_to_stop = False
        self._study = study
        self._config = config
        self._run = run
        self._deadline = time.monotonic() + config.search.time_limit
        self.since_best = 0
        self.has_last_resort = False
        """Whether a stall gets one more experiment."""
        self._resorted = False
        self._lock = threading.Lock()

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def reached(self) -> Stop | None:
        search = self._config.search
        if self.asked_to_stop:
            return Stop("asked", "it was asked to stop")
        if search.target is not None:
            best = self._study.best()
            if self._config.sign * ((best.standing or 0) - search.target) >= 0:
                return Stop("target", f"{best.id} reached the target of {figure(search.target)}")
        if spent := self.budget_spent():
            return spent
        if not self.seconds_left:
            return Stop("time", f"the time limit of {search.time_limit:g} s was reached")
        if self.started >= search.experiments:
            return Stop("count", f"the count of {count(search.experiments, 'experiment')} was reached")
        if self._stalled and (self._resorted or not self.has_last_resort):
            return Stop("stall", f"it stalled: no new best in {count(self.since_best, 'experiment')}")
        return None

    def claim_last_resort(self) -> bool:
        """True once for each stall."""
        with self._lock:
            due = self._stalled and self.has_last_resort and not self._resorted
            self._resorted |= due
            return due

    @property
    def _stalled(self) -> bool:
        return 0 < self._config.search.stall <= self.since_best

    def budget_spent(self) -> Stop | None:
        search = self._config.search
        if not (search.max_tokens or search.max_dollars):
            return None
        tokens, dollars = self._study.spent("run = :run", run=self._run)
        if search.max_tokens and tokens >= search.max_tokens:
            return Stop("tokens", f"the budget of {search.max_tokens} tokens was spent ({tokens} used)")
        if search.max_dollars and dollars is None:
            return Stop("dollars", "a model call had no known price, so the dollar budget cannot be kept")
        if search.max_dollars and dollars and dollars >= search.max_dollars:
            budget = f"{search.max_dollars:g} dollars"
            return Stop("dollars", f"the budget of {budget} was spent ({dollars:.4f} used)")
        return None

    def note_finish(self, *, new_best: bool) -> None:
        with self._lock:
            self.since_best = 0 if new_best else self.since_best + 1
            self._resorted &= not new_best

    def note_given_up(self) -> None:
        """An experiment that its agent could not even try does not use up the count."""
        with self._lock:
            self.started -= 1

    def note_start(self) -> None:
        with self._lock:
            self.started += 1
