"""Evaluating for one `pevo ship`. None of it enters the study, whose scores belong to another base."""

import itertools
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from prefect_evo.budget.cost import Cap
from prefect_evo.budget.pool import Account, Budget
from prefect_evo.coding_agents.base import agent_from, verifier_spec
from prefect_evo.config.document import FILE_NAME, has_study
from prefect_evo.config.load import load_config
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import Failure, PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.pipeline import (
    COMMAND,
    EXPERIMENT,
    FINAL,
    REUSE,
    TRADE_OFF,
    TRIM,
    Driver,
    run_all,
)
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision, StageResult
from prefect_evo.execution.executor import Executor
from prefect_evo.findings import BEHAVIOUR, GAIN, OTHER_CASES, State, examples_in, having
from prefect_evo.outcome import ACCEPTABLE, Outcome, Status
from prefect_evo.scope import review_changes
from prefect_evo.search.baseline import evaluate_base
from prefect_evo.search.consent import require_agreement
from prefect_evo.search.context import gates_below
from prefect_evo.search.epochs import EpochSpec, resolve_epoch
from prefect_evo.search.run_budget import account_in, record_usage
from prefect_evo.search.verifier import VERIFIER, Verification
from prefect_evo.search.written_probes import written_probes
from prefect_evo.ship.rebase import base_first
from prefect_evo.steering.holding import hold, with_acceptances
from prefect_evo.study.records import Experiment, FinalComparison
from prefect_evo.study.store import Study
from prefect_evo.text import one_line, tail

_DESCRIBE_MACHINE = """uname -sm
sed -n '/^model name/{s/[^:]*: //p;q;}' /proc/cpuinfo 2>/dev/null || sysctl -n machdep.cpu.brand_string
echo "$(getconf _NPROCESSORS_ONLN) cores"
"""


def settings_of(study: Study) -> StudyConfig:
    """The study's settings: those of pevo.toml or, if that does not have the study, those of its epoch.

    Only pevo.toml can turn isolation off.
    """
    if has_study(study.repo.root, study.name):
        return load_config(study.repo.root, study.name)
    stored = study.epoch().config
    return StudyConfig.model_validate(stored | {"confine": stored.get("confine") or "auto"})


def _with_limits_of_search(study: Study, config: StudyConfig) -> StudyConfig:
    """The last run's limits say whether runs are costly."""
    given = run.settings["search"] if (run := study.last_run()) else {}
    keys = ("time_limit", "max_dollars", "max_benchmark_runs")
    limits = {key: given[key] for key in keys if given.get(key)}
    return config.model_copy(update={"search": config.search.model_copy(update=limits)})


def _is_same_base(study: Study, win: Experiment, target: EpochSpec) -> bool:
    epoch = study.epoch()
    changed = {one.path for one in study.repo.changes(epoch.base, target.base)} - {FILE_NAME}
    return win.epoch == epoch.number and not changed and target.fingerprint == epoch.fingerprint


def _stored_comparison(study: Study, win: Experiment, target: EpochSpec) -> FinalComparison | None:
    is_same = _is_same_base(study, win, target)
    stored = study.last(FinalComparison, experiment=win.id)
    is_checked = not any(one.check == "memory" for one in having(State.NOT_RUN, win.findings))
    return stored if is_same and is_checked and stored and stored.confirmed else None


class Evaluated(NamedTuple):
    """A tree on the target branch, with its evaluation."""

    tree: str
    revision: Revision
    evaluation: Evaluation


class ShipEvaluator:
    """Evaluates versions of a win on the target branch, which it first measures as a baseline."""

    def __init__(self, study: Study, win: Experiment, onto: str, executor: Executor, driver: Driver) -> None:
        config = _with_limits_of_search(study, settings_of(study)).model_copy(update={"check": False})
        epoch = resolve_epoch(study.repo, config, tip=onto)
        self.logs = study.folder / "ships" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        known = Calibration.of(study.epoch())
        is_costly = bool(Plan.of(config, known.benchmark))
        self.stored = _stored_comparison(study, win, epoch) if is_costly else None
        """The study's own closing comparison, if runs are costly and it confirmed the very same files."""
        base = Evaluation([], known)
        try:
            if not self.stored:
                base = evaluate_base(epoch, executor, "branch", self.logs / "branch", quiet=True)
        except PevoError as error:
            raise PevoError(
                f"The branch as it is now cannot be measured, so nothing was changed. {error.cause}",
                f"{base_first(study, win, onto) or error.fix} pevo ship --as-is does not measure.",
            ) from None
        record_usage(study, base.measurements, 0)
        runs = tuple(one for result in base.results[::-1] for one in result.samples) if is_costly else ()
        self.branch = Revision(id="branch", commit=onto, runs=runs, **base.figures())
        base.calibration.stale += known.stale
        base.calibration.reached = known.reached | base.calibration.reached
        self.is_trade_off = win.status is not Status.KEPT
        """Whether the user has chosen an experiment that did not win."""
        is_checked = any(one.check == OTHER_CASES and one.state is not State.NOT_RUN for one in win.findings)
        self._has_other_cases = is_checked and _is_same_base(study, win, epoch)
        """Whether the close of the search has compared the cases that the benchmark leaves out."""
        self._win, self._executor, self._driver = win, executor, driver
        self._spec, self._calibration = base.calibration.applied_to(epoch.spec), base.calibration
        self._gates = gates_below(study, config, study.get(win.parent))
        self._study, self._scope, self._numbers = study, epoch.scope, itertools.count(1)
        self.verifier = verifier_spec(config)
        findings = (one for name in study.contained_in(win) for one in study.get(name).findings)
        self._accepted = {one.check for one in findings if one.accepted and not one.reach}
        """The checks whose finding on some step the owner has accepted. A price is measured again."""
        if self._accepted & {"probe", BEHAVIOUR}:  # Each would show what the other has.
            self._accepted |= {"probe", BEHAVIOUR}

    def against_branch(self, tree: str, name: str, *, is_trimmed: bool = False) -> Evaluated:
        """Give a tree the verdict of an experiment, with the branch as its parent."""
        revision = self._revision(tree, name)
        stages = TRADE_OFF if self.is_trade_off else REUSE if self.stored else EXPERIMENT
        self._require_in_scope(revision)
        evaluation = self._evaluate(stages, revision)
        if self.verifier and evaluation.outcome is Outcome.BEHAVIOUR_CHANGED:
            evaluation = self._verification(revision).with_differences_judged(evaluation)
        if evaluation.outcome in ACCEPTABLE and not self.is_trade_off:
            # Each look tries other inputs, so this one may be the first to show it. The owner can judge.
            late = (one for one in evaluation.findings if one.shows_a_difference or one.check == GAIN)
            if judged := {one: replace(one, state=State.HELD) for one in having(State.FAILED, late)}:
                evaluation = evaluation.with_states(judged)
        is_unread = (is_trimmed or self.is_trade_off) and VERIFIER not in self._accepted
        if is_unread and self.verifier and evaluation.verdict.passed:
            ideas = "\n".join(map(self._study.idea_of, self._study.path_to(self._win)[1:]))
            reading = self._verification(revision)
            evaluation = evaluation.with_result(reading.run(ideas, evaluation.reason, evaluation.caveats))
        evaluation = self._unless_held(evaluation, revision, is_trimmed=is_trimmed)
        measured = Revision(id=revision.id, commit=revision.commit, **evaluation.figures())
        return Evaluated(tree, measured, evaluation)

    def does_as_well(self, whole: Revision, tree: str, lacking: str) -> bool:
        """Whether a tree passes and scores no worse than the whole change, so that losses cannot add up."""
        gain = abs((whole.normalized_score or 0) - (self.branch.normalized_score or 0))
        revision = self._revision(tree, f"Without {lacking}")
        return self._evaluate(TRIM, revision, parent=whole, whole_gain=gain).verdict.passed

    def final(self, revision: Revision) -> Evaluation:
        """The closing comparison and the final test. Each new look at that is recorded."""
        if self.stored:
            return Evaluation([StageResult(found=self.stored)], self._calibration)
        closing = self._evaluate(FINAL, revision, waived=("other-cases",) if self._has_other_cases else ())
        if look := closing.final_test:
            self._study.add(replace(look, experiment=self._win.id, occasion="ship"))
        return self._unless_held(closing, revision, is_trimmed=False)

    def machine(self) -> str:
        """The system, the processor and the number of cores where measuring happens."""
        found = self._evaluate(COMMAND, self.branch, command=_DESCRIBE_MACHINE)
        return ", ".join(one_line(line, 80) for line in found.results[-1].detail.splitlines()[:3] if line)

    def no_gain(self, evaluation: Evaluation) -> PevoError:
        reason = evaluation.reason or "fresh runs show none"
        why = "it does not pass" if evaluation.outcome.is_failure else "its gain is gone"
        return PevoError(
            f"{self._win.id} was not shipped, and nothing was changed. On the branch as it is now, {why}: "
            f"{reason}.",
            f"see the logs in {self.logs}. pevo optimize --follow HEAD searches on from the new code, "
            "and pevo ship --as-is takes it without measuring.",
        )

    def _verification(self, revision: Revision) -> Verification:
        assert self.verifier
        request, spend = self._request(EXPERIMENT, revision), self._account.part(verifies=True)
        return Verification(
            agent_from(self.verifier), self._study, self._scope, self._executor, request, spend
        )

    def _require_in_scope(self, revision: Revision) -> None:
        assert self.branch.commit and revision.commit
        try:
            review_changes(self._study.repo, self._scope, self.branch.commit, revision.commit)
        except Failure as failure:
            raise PevoError(
                f"{self._win.id} was not shipped, and nothing was changed. By the settings as they are "
                f"now, it is {failure.reason}.",
                "ship a win without that change, or allow it with `edit` and `protect` in pevo.toml.",
            ) from None

    def _unless_held(self, evaluation: Evaluation, revision: Revision, *, is_trimmed: bool) -> Evaluation:
        """The evaluation with what the owner has accepted as notes. A price that is new holds the win."""
        study, win = self._study, self._win
        results = [replace(one, findings=with_acceptances(study, one.findings)) for one in evaluation.results]
        evaluation = replace(evaluation, results=results)
        prices = having(State.HELD, evaluation.findings)
        if not (prices and evaluation.verdict.passed):
            return evaluation
        price = "; ".join(one.text for one in prices)
        if is_trimmed:  # The whole change has no such price, and ships instead.
            return evaluation.with_result(StageResult(Outcome.HELD, price))
        said = f"{win.id} was not shipped: {price}."
        if self.is_trade_off:
            raise PevoError(said, f"to have it judged and then accept that, use pevo new --from {win.id}.")
        hold(study, win, prices, revision.id)
        held = f"{said} It is held.\n{tail(examples_in(prices))}".rstrip()
        raise PevoError(held, f"if that is fine: pevo accept {win.id}, and ship it again.")

    @cached_property
    def _account(self) -> Account:
        return account_in(self._study, Budget(Cap.of(vars(settings_of(self._study).search))), None, "ship")

    def _revision(self, tree: str, name: str) -> Revision:
        commit = self._spec.repo.commit(tree, self.branch.commit, f"{name}\n")
        return Revision(id=f"ship-{next(self._numbers)}", commit=commit)

    def _request(self, stages: Sequence[str], candidate: Revision, **more: Any) -> EvaluationRequest:
        """Against the branch, unless `more` has another parent."""
        usual = {
            "probes": written_probes(self._study, self._spec.config),
            "parent": self.branch,
            "gates": self._gates,
            "calibration": self._calibration,
            "seed": uuid.uuid4().hex,
            "waived": tuple(self._accepted),
        }
        require_agreement(self._study)  # A pull may have come meanwhile.
        spec = self._spec
        if self.is_trade_off:  # The user has seen its figures.
            spec = replace(spec, config=spec.config.model_copy(update={"limits": []}))
        return EvaluationRequest.of(spec, stages, candidate, self.logs / candidate.id, **usual | more)

    def _evaluate(self, stages: Sequence[str], candidate: Revision, **more: Any) -> Evaluation:
        request = self._request(stages, candidate, **more)
        evaluation = self._executor.evaluate(request, self._driver if stages == EXPERIMENT else run_all)
        self._calibration = evaluation.calibration
        record_usage(self._study, evaluation.measurements, 0)
        return evaluation
