"""Opening, steering and closing a run, so that however the last one ended, the next carries on."""

import contextlib
import random
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from prefect_evo.backends.start import destroy_leftovers, open_executor
from prefect_evo.budget.cost import DEFAULT_DOLLARS
from prefect_evo.config.load import load_config
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import Failure, Interrupted, PevoError, WorkspaceLost
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.execution.executor import Executor
from prefect_evo.hooks.secrets import MASK
from prefect_evo.outcome import Outcome
from prefect_evo.process.awake import staying_awake
from prefect_evo.process.lineage import kill_marked
from prefect_evo.process.supervisor import current_supervisor, supervised
from prefect_evo.process.waits import Waits, current_waits, waits_in
from prefect_evo.progress import progress
from prefect_evo.registry import STRATEGIES
from prefect_evo.repo.project import find_repo
from prefect_evo.search.consent import own_last_run
from prefect_evo.search.context import RunContext, resume_key
from prefect_evo.search.edits import commit_edit, edit_label
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.search.outlook import outlook
from prefect_evo.search.review import review_settings
from prefect_evo.search.run_budget import budget_of, charge_unsettled
from prefect_evo.search.stopping import ASKED, Stop, StopRules, turns_in
from prefect_evo.search.verdict import conclude, fail
from prefect_evo.search.verifier import VERIFIER
from prefect_evo.steering import directives
from prefect_evo.steering.orders import POLL_SECONDS, abortable_run, standing_orders, stopped_when
from prefect_evo.study.records import Experiment, ExperimentPhase, Order, Run, now
from prefect_evo.study.store import Study, interruption
from prefect_evo.text import count, one_line
from prefect_evo.workspace.files import emptied
from prefect_evo.workspace.local import edited_slots

INTERRUPTED = Stop("interrupted", "it was interrupted")


class RunState:
    """The part of a run that changes: its stop rules, whether it is paused, and its current context."""

    def __init__(self, context: RunContext, number: int, stack: contextlib.ExitStack) -> None:
        self.context, self.number = context, number
        self.rules = StopRules(context.study, context.config, number, context.budget)
        self.paused = False
        self.can_judge = threading.Event()
        """Set once the baseline is calibrated and has its probe. Agents may be at work before that."""
        self._changing = threading.RLock()
        self._stack, self._steered = stack, dict[str, Any]()
        self._executors: dict[str, Executor] = {}
        """A backend that the run is steered away from stays open for the experiments that are on it."""

    def use(self, config: StudyConfig) -> None:
        """Go on with these settings, starting their backend if need be."""
        study, backend = self.context.study, config.search.backend
        if backend not in self._executors:
            resumed = [*map(resume_key, study.unfinished())]
            self._executors[backend] = self._stack.enter_context(open_executor(study.repo, config, resumed))
        self.context.budget.at_once = min(config.search.parallel, config.search.experiments)
        epoch = replace(self.context.epoch, spec=replace(self.context.spec, config=config))
        self.context = replace(self.context, epoch=epoch, executor=self._executors[backend])

    def note_calibration(self) -> None:
        """Go on with what the new baseline has shown, such as what set-up builds."""
        with self._changing:
            spec = Calibration.of(self.context.study.epoch()).applied_to(self.context.spec)
            self.context = replace(self.context, epoch=replace(self.context.epoch, spec=spec))
        self.rules.note_calibration()

    def waiting_for_verifier(self) -> int:
        """How many wins wait until their verifier can answer again. They hold no slot."""
        return sum(wait["role"] == VERIFIER for wait in waits_in(self.context.study.waits_folder))

    def obey_orders(self) -> None:
        with self._changing:
            self._obey_orders()

    def _obey_orders(self) -> None:
        orders = standing_orders(self.context.study, self.number)
        if orders.paused != self.paused:
            paused = "Paused: no new experiment starts until pevo resume."
            progress.info(paused if orders.paused else "Resumed.")
        self.paused, self.rules.asked_to_stop = orders.paused, orders.stop
        changed = {key: new for key, new in orders.search.items() if self._steered.get(key) != new}
        self._steered = orders.search
        for key, new in changed.items():
            self._steer(key, new)

    def wait_while_paused(self) -> bool:
        """Return whether the run may go on, once it is not paused."""
        while True:
            self.obey_orders()
            if not self.paused:
                return not self.rules.asked_to_stop
            current_supervisor().sleep(POLL_SECONDS)

    def wait_until_it_can_judge(self) -> None:
        while not self.can_judge.wait(POLL_SECONDS):
            current_supervisor().raise_if_stopped()

    @contextlib.contextmanager
    def time_limited(self) -> Iterator[None]:
        """At the time limit, stop what is running inside the block, and carry on after it."""
        with supervised() as supervisor:
            timer = threading.Timer(self.rules.seconds_left, supervisor.stop)
            timer.start()
            try:
                with contextlib.suppress(Interrupted):
                    yield
            finally:
                timer.cancel()
        current_supervisor().raise_if_stopped()

    @contextlib.contextmanager
    def stoppable(self) -> Iterator[None]:
        """A phase with no experiment in flight. A `pevo stop` that comes during it ends it at once."""
        stops = partial(self.context.study.all, Order, run=self.number, kind="stop")
        earlier = len(stops())
        with stopped_when(lambda: len(stops()) > earlier), contextlib.suppress(Interrupted):
            yield
        current_supervisor().raise_if_stopped()

    def finish(self, stop: Stop) -> None:
        """Record the stop rule that ended the run."""
        _recover_edits(self.context)
        _end(self.context.study, self.number, stop)
        if stop is not ASKED:
            directives.close_used(self.context.study)
        wanted = self.context.config.search.experiments
        if wanted and not self.rules.started and stop.rule not in ("target", "asked"):
            progress.warning(f"No new experiment ran, because {stop.reason} first.")

    def _steer(self, key: str, value: Any) -> None:
        old = self.context.config
        if (config := old.model_copy(update={"search": old.search.model_copy(update={key: value})})) == old:
            return
        try:
            STRATEGIES.find(config.search.strategy)
            self.use(config)
        except PevoError as error:
            progress.warning(f"The run stays on {getattr(old.search, key)}. {error}")
            self.context.study.add(Order("search", self.number, settings={key: getattr(old.search, key)}))
        else:
            progress.info(f"From now on, {key} is {value}.")


@contextlib.contextmanager
def open_run(
    folder: Path,
    name: str | None,
    options: Mapping[str, Any],
    *,
    rebase: bool = False,
    tip: str | None = None,
    allow_dirty: bool = False,
    check: bool = True,
    flow_run: str | None = None,
) -> Iterator[RunState]:
    """Lock the study and start a run. `options` override `[search]`, and `tip` is a followed commit."""
    repo = find_repo(folder)
    name = load_config(repo.root, name, options).name
    given = {key: value for key, value in options.items() if value is not None}
    with Study(repo, name) as study, study.locked(), supervised() as supervisor:
        last, default_dollars = study.last_run(), DEFAULT_DOLLARS
        if last and own_last_run(study) and last.stop in (None, INTERRUPTED.rule):
            kill_marked(last.mark)
            charge_unsettled(study, last)
            if "experiments" not in given:
                given = _remainder(study, last) | given
                if last.cap.is_default and (left := _dollars_left(study, last)):
                    default_dollars = left
                progress.info(
                    f"Resuming the last run with its options: {count(given['experiments'], 'experiment')} "
                    "to go. To start afresh instead, give the run a number of experiments."
                )
        config = load_config(repo.root, name, given)
        config = config.model_copy(update={"check": config.check and check})
        epoch = resolve_epoch(repo, config, study, rebase=rebase, tip=tip, allow_dirty=allow_dirty)
        progress.info(outlook(config, default_dollars))
        for warning in epoch.warnings:
            progress.warning(warning)
        seed = random.randrange(2**31) if config.search.seed is None else config.search.seed
        number = last.number + 1 if last else 1
        settings = {"given": given, "search": {**config.search.model_dump(), "seed": seed}}
        run = Run(number, supervisor.mark, {**settings, "default_dollars": default_dollars}, flow_run)
        study.add(run)
        try:
            with abortable_run(study, number), contextlib.ExitStack() as stack:
                context = RunContext(study, epoch, seed, budget_of(study, config, run), number)
                state = RunState(context, number, stack)
                STRATEGIES.find(config.search.strategy)
                orders = partial(standing_orders, study, number)
                waits = Waits(emptied(study.waits_folder), lambda: orders().stop, lambda: orders().paused)
                stack.callback(current_waits.reset, current_waits.set(waits))
                stack.enter_context(staying_awake())
                stack.callback(study.back_up)
                _recover_edits(state.context)
                review_settings(state.context)
                state.use(config)
                if not state.context.executor.remote:
                    destroy_leftovers(repo)
                yield state
        except BaseException as error:
            _end(study, number, _stop_for(error))
            raise


def unevaluated(study: Study) -> list[Experiment]:
    """The finished edits that earlier runs did not get to judge."""
    waiting = []
    for experiment in study.unfinished():
        if experiment.epoch != study.epoch().number:
            study.interrupt(experiment, "a new epoch began before its turn")
        elif experiment.phase is ExperimentPhase.REPAIRING:  # It goes back to its first attempt.
            tree = study.repo.tree_of(experiment.sha)
            waiting.append(study.update(experiment, attempt=1, tree=tree, phase=ExperimentPhase.COMMITTED))
        else:
            waiting.append(experiment)
    if waiting:
        progress.info(f"Measuring {count(len(waiting), 'finished edit')} left by the last run.")
    return waiting


def _recover_edits(context: RunContext) -> None:
    """Commit the edits that a dead run had finished, and close the experiments that have none.

    A held win whose repair has no verdict stands as it was.
    """
    study, slots = context.study, edited_slots(context.spec)
    for experiment in (one for one in study.unfinished() if one.phase.awaits_edit):
        if workspace := slots.get(edit_label(experiment)):
            with contextlib.suppress(WorkspaceLost):
                try:
                    experiment = commit_edit(study, experiment, workspace)
                except Failure as failure:
                    experiment = fail(study, experiment, failure)
        if experiment.phase is ExperimentPhase.PROPOSING:
            study.interrupt(experiment, interruption(experiment))
    for experiment in (one for one in study.unfinished() if one.held_attempt):
        conclude(study, experiment, Outcome.INTERRUPTED, "its repair was cut short")


def _stop_for(error: BaseException) -> Stop:
    if isinstance(error, Interrupted) or not isinstance(error, Exception):
        return INTERRUPTED
    # Only the first line: the rest may be the output of the held-out check.
    return Stop("error", one_line(str(error).partition("\n")[0] or type(error).__name__))


def _end(study: Study, number: int, stop: Stop) -> None:
    study.change(Run, {"number": number}, stop=stop.rule, stop_reason=stop.reason, ended_at=now())


def _dollars_left(study: Study, run: Run) -> float:
    return max(0.0, run.cap.less(study.counted_in(run)).dollars or 0)


def _remainder(study: Study, run: Run) -> dict[str, Any]:
    """The options of a run that was cut short, less what it used."""
    options = {key: value for key, value in run.settings["given"].items() if MASK not in str(value)}
    search = run.settings["search"]
    options["seed"] = search["seed"]  # So that it asks a sandbox for the runs that are under way there.
    options["experiments"] = search["experiments"] - turns_in(study.all(Experiment, run=run.number))
    spent = study.counted_in(run)
    if run.cap.share_of(spent) >= 1:
        options["experiments"] = 0
    elif not run.cap.is_default:
        if run.cap.tokens:
            options["max_tokens"] = run.cap.tokens - spent.tokens
        if run.cap.dollars:
            options["max_dollars"] = _dollars_left(study, run)
    if cap := search.get("max_benchmark_runs"):
        left = cap - study.benchmark_usage(run.number)[0]
        options |= {"max_benchmark_runs": left} if left >= 5 else {"experiments": 0}
    return options
