"""One run of a study: what its experiments share while it lasts."""

import contextlib
import random
import threading
from collections.abc import Callable, Iterator
from typing import Any

from prefect_evo.core.config.schema import Gate, StudyConfig
from prefect_evo.core.control.orders import standing_orders
from prefect_evo.core.control.pruning import follow_parent
from prefect_evo.core.errors import Failure, Interrupted, MachineLost, PevoError, Rejection
from prefect_evo.core.machines.base import Home, Machines
from prefect_evo.core.measure.job import Evidence, Job
from prefect_evo.core.measure.ruler import Calibration
from prefect_evo.core.process.supervisor import current_supervisor, supervised
from prefect_evo.core.progress import progress
from prefect_evo.core.report.wording import verdict_line
from prefect_evo.core.scope.rules import Scope
from prefect_evo.core.search.gates import gates_below
from prefect_evo.core.search.plan import Plan
from prefect_evo.core.search.stopping import StopRules
from prefect_evo.core.store.records import Epoch, Experiment, Order, Spend, Status, now
from prefect_evo.core.store.study import Study

COMBINE, TUNER, ULTRACODE = "combine", "tuner", "ultracode"
"""What the store names as the agent of the search's own moves."""


class LiveRun:
    def __init__(self, study: Study, plan: Plan, number: int | None, seed: int) -> None:
        """Work by hand has no `number`."""
        self.study = study
        self.plan = plan
        self.config = plan.site.config
        self.number = number
        self.seed = seed
        self.rules = StopRules(study, self.config, number)
        self.machines: Machines = Home()
        self.machines_for: Callable[[StudyConfig], Machines] = lambda config: self.machines
        self._roamed = False
        self._orders: dict[str, Any] = {}
        self.claims: dict[str, str] = {}
        """Which experiment is measuring each tree."""
        self.paused = False
        self.listeners: list[Callable[[Experiment], object]] = []
        """Told of each verdict."""

    def rng(self, *labels: object) -> random.Random:
        """Chance that depends on the seed and the labels alone, not on what ran first."""
        return random.Random(repr((self.seed, *labels)))

    def obey_orders(self) -> None:
        assert self.number
        orders = standing_orders(self.study, self.number)
        if orders.paused != self.paused:
            progress.info(
                "Paused: no new experiment starts until pevo resume." if orders.paused else "Resumed."
            )
        self.paused, self.rules.asked_to_stop = orders.paused, orders.stop
        changed = {key: new for key, new in orders.search.items() if self._orders.get(key) != new}
        self._orders = orders.search
        for key, new in changed.items():
            self._steer(key, new)

    def _steer(self, key: str, value: Any) -> None:
        config = self.config.model_copy(update={"search": self.config.search.model_copy(update={key: value})})
        if config == self.config:
            return
        try:
            self._roamed |= self.machines.remote
            self.machines = self.machines_for(config)
        except PevoError as error:
            progress.warning(f"The run stays on {self.config.search.backend}. {error}")
            self.study.db.add(Order("search", self.number, settings={key: self.config.search.backend}))
            return
        self.config = config
        progress.info(f"From now on, {key} is {value}.")

    def gates(self, parent: Experiment) -> list[Gate]:
        return gates_below(self.study, self.config, parent)

    def scope(self, parent: Experiment) -> Scope:
        gates = self.gates(parent)
        if gates == self.config.gates:
            return self.plan.scope
        return Scope(self.study.repo, self.plan.base, self.config, gates)

    def calibration(self) -> Calibration:
        calibration = Calibration.model_validate(self.study.epoch().calibration)
        calibration.roaming |= self._roamed or self.machines.remote
        return calibration

    def job(self, candidate: Experiment, parent: Experiment) -> Job:
        logs = self.study.evidence_dir(candidate.id, candidate.attempt)
        seed = repr((self.seed, candidate.id, candidate.attempt, parent.id))
        return Job(self.plan.site, candidate, parent, self.gates(parent), self.calibration(), logs, seed)

    def record(self, evidence: Evidence) -> None:
        """Store the runs behind some evidence, and any noise that they revealed."""
        with self.study.db.transaction():
            self.study.db.add(*evidence.ledger.gates, *evidence.ledger.measurements)
            epoch = self.study.epoch()
            if evidence.calibration.roaming and not epoch.calibration.get("roaming"):
                epoch.calibration["roaming"] = True
                self.study.db.update(Epoch, {"number": epoch.number}, calibration=epoch.calibration)
            for name, ruler in evidence.calibration.model_dump(include={"benchmark", "holdout"}).items():
                if ruler and ruler["noisy"] and not epoch.calibration[name]["noisy"]:
                    epoch.calibration[name] = ruler
                    self.study.db.update(Epoch, {"number": epoch.number}, calibration=epoch.calibration)
                    progress.warning(f"The {name} gave two scores for one commit. It now counts as noisy.")

    def spend(self, purpose: str, tokens: int, dollars: float | None) -> None:
        """`purpose` is an experiment's id, or a role that serves them all."""
        self.study.db.add(Spend(self.number or 0, purpose, tokens, dollars))

    def conclude(self, experiment: Experiment, status: Status, reason: str, **fields: Any) -> Experiment:
        with self.study.db.transaction():
            done = self.study.update(experiment, status=status, reason=reason, finished_at=now(), **fields)
            if status is Status.KEPT:
                done = follow_parent(self.study, done)
            if status is not Status.INTERRUPTED:
                self.rules.note_finish(
                    new_best=done.status is Status.KEPT and self.study.best().id == done.id
                )
        progress.info(verdict_line(vars(done)))
        for listener in self.listeners:
            listener(done)
        return done

    def abort(self, experiment: Experiment) -> Experiment:
        """One that had its verdict before the order arrived keeps it."""
        experiment = self.study.get(experiment.id)
        if experiment.status is not Status.RUNNING:
            return experiment
        return self.conclude(experiment, Status.INTERRUPTED, "it was aborted")

    def give_up(self, experiment: Experiment, lost: MachineLost) -> Experiment:
        """No brief holds it against the idea, and the same edit may be tried again."""
        self.claims.pop(str(self.study.get(experiment.id).tree), None)
        return self.conclude(experiment, Status.INTERRUPTED, f"it could not be measured. {lost.cause}")

    def fail(self, experiment: Experiment, failure: Failure, **fields: Any) -> Experiment:
        status = Status.REJECTED if isinstance(failure, Rejection) else Status.FAILED
        return self.conclude(experiment, status, failure.reason, detail=failure.detail, **fields)

    @contextlib.contextmanager
    def time_limited(self) -> Iterator[None]:
        """At the time limit, stop what is running inside, and carry on after it."""
        with supervised() as supervisor:
            timer = threading.Timer(self.rules.seconds_left, supervisor.stop)
            timer.start()
            try:
                with contextlib.suppress(Interrupted):
                    yield
            finally:
                timer.cancel()
        current_supervisor().raise_if_stopped()
