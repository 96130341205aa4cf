"""The stop rules: when a run stops starting experiments, and why."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from prefect_evo.budget.cost import Cap, Cost
from prefect_evo.budget.pool import Budget
from prefect_evo.config.schema import Search, StudyConfig
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.plan import Plan, closing_runs
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome, Status
from prefect_evo.progress import progress
from prefect_evo.search.lines import goes_on
from prefect_evo.search.run_budget import baseline_of, runs_left
from prefect_evo.study.records import Experiment, Kind, Run
from prefect_evo.study.store import Study
from prefect_evo.text import count, duration, format_number, one_line


class Stop(NamedTuple):
    rule: str
    reason: str


ASKED = Stop("asked", "it was asked to stop")


def budget_spent(cap: Cap, spent: Cost) -> Stop:
    if tokens := cap.in_tokens(spent):
        rule, said = "tokens", f"budget of {tokens} tokens was spent ({spent.tokens} used)"
    else:
        used = f"{spent.known_dollars:.4f} used"
        if spent.unpriced_tokens:
            used += f", and {count(spent.unpriced_tokens, 'token')} without a price"
        rule, said = "dollars", f"budget of {cap.dollars:g} dollars was spent ({used})"
    if cap.is_default:
        return Stop(rule, f"the default {said}; --max-{rule} sets another")
    return Stop(rule, f"the {said}")


def turns_in(experiments: Iterable[Experiment]) -> int:
    """How many of these were an agent's turn. One that was cut off before it had an edit is given back."""
    edits = (one for one in experiments if one.kind is Kind.EDIT and one.outcome is not Outcome.USAGE_LIMIT)
    return sum(bool(one.commit or one.finished_at) for one in edits)


def what_is_left(study: Study, search: Search, experiment: Experiment) -> tuple[float, list[str]]:
    """The seconds that an experiment's agent has, and in words what its run has left after it."""
    if not (run := study.last(Run, number=experiment.run)):
        return search.agent_timeout, []
    seconds = search.time_limit - (datetime.now(UTC) - datetime.fromisoformat(run.started_at)).total_seconds()
    in_flight = sum(one.run == run.number and one.kind is Kind.EDIT for one in study.unfinished())
    started = study.finished_in(run.number) + in_flight
    left = [count(max(0, search.experiments - started), "more experiment"), duration(seconds)]
    cap, spent = run.cap, study.counted_in(run)
    if tokens := cap.tokens or cap.in_tokens(spent):
        left.append(count(max(0, tokens - spent.tokens), "token"))
    if cap.dollars and (spent.known_dollars or not cap.is_default):
        left.append(f"{max(0.0, cap.dollars - cap.dollars_of(spent)):.2f} dollars")
    return min(search.agent_timeout, seconds), left


class StopRules:
    """The counts of one run, held against its limits. Only the loop's own thread changes them."""

    def __init__(self, study: Study, config: StudyConfig, run: int, budget: Budget) -> None:
        self.started = self.since_best = 0
        self.asked_to_stop = False
        self.own_moves = Counter[Kind]()
        self._study, self._search, self._run = study, config.search, run
        self._config, self._objective = config, Objective(config.goal)
        self._deadline = time.monotonic() + config.search.time_limit
        self._budget = budget
        self._has_warned = False

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @property
    def out_of_time(self) -> Stop:
        return Stop("time", f"the time limit of {self._search.time_limit:g} s was reached")

    def reached(self) -> Stop | None:
        search = self._search
        if self.asked_to_stop:
            return ASKED
        if search.target is not None:
            best = self._study.best()
            if self._objective.gain(best.normalized_score or 0, search.target) >= 0:
                return Stop("target", f"{best.id} reached the target of {format_number(search.target)}")
        if unkept := self._budget_unkept():
            return unkept
        if not self._budget.has_room_for_experiment():
            return budget_spent(self._budget.cap, self._budget.spent())
        if not self.seconds_left:
            return self.out_of_time
        if self.started < search.experiments and (short := self._short_of_runs()):
            return short
        if self.started >= search.experiments:
            return Stop("count", f"the count of {count(search.experiments, 'experiment')} was reached")
        if 0 < search.stall <= self.since_best:
            return Stop("stall", f"it stalled: no new best in {count(self.since_best, 'experiment')}")
        return None

    def _budget_unkept(self) -> Stop | None:
        """An agent that reports no cost fails a budget of the user's own, once all experiments have ended."""
        cap, agent = self._budget.cap, one_line(self._budget.left_out, 80)
        if cap.is_default or not agent:
            return None
        if self._config.cost_metric and not cap.tokens:  # The budget is there for the benchmark.
            if not self._has_warned:
                progress.warning(f"The budget in dollars leaves out {agent}, whose cost is unknown.")
            self._has_warned = True
            return None
        kind = "tokens" if cap.tokens else "dollars"
        cause = f"A budget in {kind} cannot be kept: the cost of {agent} is unknown."
        if self._budget.undecided():
            return Stop(kind, cause)
        fix = f'have it write {{"{kind}": N}} to the file $PEVO_USAGE, or drop max_{kind}.'
        raise PevoError(cause, fix)

    def _short_of_runs(self) -> Stop | None:
        """A costly search keeps back what its closing comparison needs, in runs, dollars and time."""
        study, config = self._study, self._config
        if (left := runs_left(study, config, self._run)) is not None and left <= len(study.unfinished()):
            cap = config.search.max_benchmark_runs
            if cap and cap - study.benchmark_usage(self._run)[0] - closing_runs(config, self._model) <= left:
                return Stop("runs", f"the cap of {cap} benchmark runs leaves none for another experiment")
            budget = f"{config.search.max_dollars:g} dollars"
            return Stop("dollars", f"the budget of {budget} leaves no run for another experiment")
        needed = 0
        if Plan.of(config, self._model):
            needed = 1 + (closing_runs(config, self._model) if study.best().parent else 0)
        if self.started and self.seconds_left < needed * self._model.seconds:
            limit = f"{config.search.time_limit:g} s"
            return Stop("time", f"the time limit of {limit} leaves no room for another experiment")
        return None

    @cached_property
    def _model(self) -> Baseline:
        return baseline_of(self._study)

    def note_calibration(self) -> None:
        """What was known of the baseline until now is out of date."""
        vars(self).pop("_model", None)

    def allows_own_moves(self, stop: Stop | None) -> bool:
        """Merges and the tuner go on once the agents have had their turns, unless something has run out."""
        if not stop:
            return True
        had_turns = stop.rule in ("count", "stall") and self._search.experiments > 0
        return had_turns and not self._short_of_runs()

    @property
    def may_merge(self) -> bool:
        return self.own_moves[Kind.MERGE] + self.own_moves[Kind.RESOLVE] < self._search.experiments

    @property
    def may_tune(self) -> bool:
        return self.own_moves[Kind.TUNE] < max(self._search.experiments, self._search.refine)

    def start(self, experiment: Experiment) -> None:
        if experiment.kind is Kind.EDIT:
            self.started += 1
        else:
            self.own_moves[experiment.kind] += 1

    def record(self, experiment: Experiment) -> None:
        """Count a finished experiment. One that its agent could not even try does not use up the count."""
        study, is_turn = self._study, experiment.kind is Kind.EDIT
        if is_turn and experiment.outcome is Outcome.USAGE_LIMIT:
            self.started -= 1
        if experiment.status.is_win and experiment.id in (study.best().id, study.best(extendable=True).id):
            self.since_best = 0
        elif is_turn and experiment.status is not Status.INTERRUPTED and not goes_on(study, experiment):
            self.since_best += 1
