"""Evaluating for one `pevo ship`. None of it enters the study, whose scores belong to another base."""

import copy
import itertools
import socket
import subprocess
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple, Self

from prefect_evo.budget.pool import Account
from prefect_evo.coding_agents.base import agent_from, verifier_spec
from prefect_evo.config.document import FILE_NAME, has_study
from prefect_evo.config.load import load_config
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import Failure, PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.pipeline import (
    AS_GOOD,
    BENCHMARK,
    COMMAND,
    EXPERIMENT,
    FINAL,
    TRADE_OFF,
    TRIM,
    TRY,
    Driver,
    run_all,
    stages_of,
)
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision, StageResult
from prefect_evo.execution.executor import Executor
from prefect_evo.findings import BEHAVIOUR, GAIN, OTHER_CASES, State, examples_in, having
from prefect_evo.outcome import ACCEPTABLE, Outcome, Status
from prefect_evo.progress import progress
from prefect_evo.report.findings import accept_command
from prefect_evo.scope import Scope, review_changes
from prefect_evo.score_kind import BEST_SEED
from prefect_evo.search.baseline import evaluate_base, runs_since
from prefect_evo.search.consent import own_last_run, require_agreement
from prefect_evo.search.context import gates_below
from prefect_evo.search.epochs import EpochSpec, resolve_epoch
from prefect_evo.search.run_budget import record_usage
from prefect_evo.search.verifier import VERIFIER, Verification
from prefect_evo.search.written_probes import written_probes
from prefect_evo.ship.judged import Judged
from prefect_evo.ship.proofs import ProofFiles, joined
from prefect_evo.ship.rebase import base_first
from prefect_evo.steering.holding import hold, with_acceptances
from prefect_evo.study.records import Experiment, FinalComparison, FinalTest, now
from prefect_evo.study.store import Study
from prefect_evo.text import one_line, tail

_DESCRIBE_MACHINE = """uname -sm
sed -n '/^model name/{s/[^:]*: //p;q;}' /proc/cpuinfo 2>/dev/null || sysctl -n machdep.cpu.brand_string
echo "$(getconf _NPROCESSORS_ONLN) cores"
"""
_DESCRIBE_GPU = "nvidia-smi --query-gpu=name --format=csv,noheader 2>/dev/null || true"
_TESTS = (*TRY, "whole-gate", "coverage")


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


def _is_same_base(study: Study, target: EpochSpec) -> bool:
    epoch = study.epoch()
    changed = {one.path for one in study.repo.changes(epoch.base, target.base)} - {FILE_NAME}
    return not changed and target.fingerprint == epoch.fingerprint


def _was_measured_by(study: Study, executor: Executor) -> bool:
    """Whether the study's figures are from where ship measures. A pulled study counts as many machines'."""
    if executor.remote:
        return Calibration.of(study.epoch()).multi_machine and bool(own_last_run(study))
    return not Calibration.of(study.epoch()).multi_machine


def _accepted_in(steps: Iterable[Experiment]) -> set[str]:
    """The checks whose finding on one of these the owner has accepted. A price is measured again."""
    own = (one for step in steps for one in step.findings if one.step in ("", step.id))
    checks = {one.check for one in own if one.accepted and not one.reach}
    if checks & {"probe", BEHAVIOUR}:  # Each would show what the other has.
        checks |= {"probe", BEHAVIOUR}
    return checks


class Evaluated(NamedTuple):
    """A tree on the target branch, with its evaluation."""

    tree: str
    revision: Revision
    evaluation: Evaluation

    @classmethod
    def of(cls, tree: str, revision: Revision, evaluation: Evaluation) -> "Evaluated":
        return cls(tree, Revision(id=revision.id, commit=revision.commit, **evaluation.figures()), evaluation)

    @property
    def passed(self) -> bool:
        return self.evaluation.verdict.passed


class NotShipped(PevoError):
    """A refusal for what is true of one change. The other branches of a split go on."""

    @property
    def line(self) -> str:
        return f"{self.cause.splitlines()[0]} Fix: {self.fix}"


def not_shipped(win: Experiment, why: str, fix: str) -> NotShipped:
    return NotShipped(f"{win.id} was not shipped, and nothing was changed. {why}", fix)


def require_in_scope(study: Study, win: Experiment, scope: Scope, onto: str, tree: str) -> None:
    try:
        review_changes(study.repo, scope, onto, tree)
    except Failure as failure:
        fix = "ship a win without that change, or allow it with `edit` and `protect` in pevo.toml."
        raise not_shipped(win, f"By the settings as they are now, it is {failure.reason}.", fix) from None


class ShipEvaluator:
    """Evaluates versions of a win on the target branch.

    If that has the study's own baseline, nothing that was proven there runs again. Else it is measured first.
    """

    def __init__(
        self,
        study: Study,
        win: Experiment,
        onto: str,
        executor: Executor,
        driver: Driver,
        account: Account,
        *,
        is_part: bool = False,
    ) -> None:
        """With `is_part` it is for other trees than the win's, each of which must gain by itself."""
        config = _with_limits_of_search(study, settings_of(study)).model_copy(update={"check": False})
        epoch = resolve_epoch(study.repo, config, tip=onto)
        self.logs = study.folder / "ships" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self.study, self.win, self.executor, self._driver = study, win, executor, driver
        self._is_part, self._calibration = is_part, Calibration.of(study.epoch())
        is_costly = bool(Plan.of(config, self._calibration.benchmark))
        self._is_known = _is_same_base(study, epoch) and _was_measured_by(study, executor)
        if self._is_known:
            self.branch = Revision.of(study.find("baseline")).model_copy(
                update={"id": "branch", "commit": onto}
            )
        else:
            self.branch = self._measured(epoch, keeps_runs=is_costly)
        closing = study.last(FinalComparison, experiment=win.id)
        self.spares_runs = (
            is_costly and self._is_known and not is_part and bool(closing and closing.confirmed)
        )
        """Whether runs are costly, and the win as it is needs none."""
        self.is_trade_off = not (is_part or win.status is Status.KEPT)
        """Whether the user has chosen an experiment that did not win."""
        self.spec = self._calibration.applied_to(epoch.spec)
        self._gates = gates_below(study, config, study.get(win.parent))
        self.scope, self._numbers = epoch.scope, itertools.count(1)
        self.verifier, self.account = verifier_spec(config), account
        self._steps: Sequence[Experiment] = study.path_to(win)[1:]
        self._verdicts: dict[tuple[str, str], Evaluated] = {}
        self._accepted = _accepted_in(map(study.get, study.contained_in(win)))

    def _measured(self, target: EpochSpec, *, keeps_runs: bool) -> Revision:
        """The branch as a baseline. Its calibration takes the place of the study's."""
        study, known = self.study, self._calibration
        started = now()
        try:
            base = evaluate_base(target, self.executor, "branch", self.logs / "branch", quiet=True)
        except PevoError as error:
            fix = base_first(study, self.win, target.base) or error.fix
            raise PevoError(
                f"The branch as it is now cannot be measured, so nothing was changed. {error.cause}",
                f"{fix} pevo ship --as-is does not measure.",
            ) from None
        record_usage(study, runs_since(started, base), 0)
        base.calibration.stale += known.stale
        base.calibration.reached = known.reached | base.calibration.reached
        self._calibration, figures = base.calibration, base.figures()
        if known.benchmark.is_object and _is_same_base(study, target):  # Its best run may not repeat.
            figures["score"] = figures["normalized_score"] = study.find("baseline").score
        runs = tuple(one for result in base.results[::-1] for one in result.samples) if keeps_runs else ()
        return Revision(id="branch", commit=target.base, runs=runs, **figures)

    @property
    def onto(self) -> str:
        assert self.branch.commit
        return self.branch.commit

    def on(self, base: Revision, win: Experiment, steps: Sequence[Experiment]) -> Self:
        """The same for some steps of a split, which may be stacked on a tree that was evaluated here."""
        other = copy.copy(self)
        other.branch, other.win, other._steps = base, win, steps
        other._accepted = _accepted_in([*steps, win])
        return other

    def at(self, onto: str) -> "ShipEvaluator":
        """Another, which first measures this commit."""
        return ShipEvaluator(
            self.study, self.win, onto, self.executor, self._driver, self.account, is_part=True
        )

    def against_branch(self, tree: str, name: str, *, is_new: bool = False) -> Evaluated:
        """Give a tree the verdict of an experiment, with the branch as its parent.

        The verifier reads a tree that `is_new`, since it has seen only the steps of the search.
        """
        key = self.study.repo.tree_of(self.onto), tree
        if key not in self._verdicts:
            revision = self._revision(tree, name)
            is_unread = is_new or self.is_trade_off
            proofs, about = self._proofs(), ("verdict", *key, is_unread)
            evaluation = proofs and proofs.recall(*about)
            if not evaluation:
                evaluation = self._verdict_on(revision, self._judged(tree), is_unread=is_unread)
                if proofs and evaluation.verdict.passed:
                    proofs.remember(evaluation, *about)
            self._verdicts[key] = Evaluated.of(tree, revision, evaluation)
        return self._verdicts[key]

    def _judged(self, tree: str) -> Judged | None:
        """The search's verdict on this tree. One on several steps serves only for the win itself."""
        if not self._is_known or self.is_trade_off:
            return None
        found = Judged.find(self.study, self.spec.config, self.onto, tree)
        if found and (found.is_one_step or (found.win.id == self.win.id and not self._is_part)):
            return found
        return None

    def _proofs(self) -> ProofFiles | None:
        """Those of earlier ships. Their scores compare only on the study's own calibration."""
        if not self._is_known:
            return None
        config, epoch = self.spec.config, self.study.epoch()
        where = version("prefect-evo"), socket.gethostname(), config.search.backend
        measuring = epoch.created_at, epoch.fingerprint, Calibration.of(epoch).benchmark.noisy
        judging = config.rule, self._gates, written_probes(self.study, config), self.is_trade_off
        return ProofFiles(self.study.folder / "ships" / "proofs", (where, measuring, judging))

    def _completed(self, revision: Revision, judged: Judged) -> Evaluation:
        """The search's verdict, with the checks that it still owes."""
        progress.info(f"The search has judged these very files as {judged.win.id}.")
        verdict = judged.verdict(self._gates, self._calibration)
        owed = judged.owed(self._gates, self._calibration)
        if not owed.stages:
            return verdict
        waived = (*self._accepted, *owed.waived)
        return joined(verdict, self._evaluate(owed.stages, revision, gates=owed.gates, waived=waived))

    def _verdict_on(self, revision: Revision, judged: Judged | None, *, is_unread: bool) -> Evaluation:
        if judged:
            evaluation, is_unread = self._completed(revision, judged), False
        else:
            evaluation = self._evaluate(TRADE_OFF if self.is_trade_off else EXPERIMENT, revision)
        if self.verifier and evaluation.outcome is Outcome.BEHAVIOUR_CHANGED:
            evaluation = self._verification(revision).with_differences_judged(evaluation)
        if evaluation.outcome in ACCEPTABLE and not self.is_trade_off:
            # Each look tries other inputs, so this one may be the first to show it. The owner can judge.
            late = (one for one in evaluation.findings if one.shows_a_difference or one.check == GAIN)
            if held := {one: replace(one, state=State.HELD) for one in having(State.FAILED, late)}:
                evaluation = evaluation.with_states(held)
        if is_unread and VERIFIER not in self._accepted and self.verifier and evaluation.verdict.passed:
            ideas = "\n".join(map(self.study.idea_of, self._steps))
            reading = self._verification(revision)
            evaluation = evaluation.with_result(reading.run(ideas, evaluation.reason, evaluation.caveats))
        return self.settled(evaluation)

    def with_tests(self, code: Evaluated, tree: str) -> Evaluated:
        """Run the gates on a tree that adds only tests and a changelog entry to one that has passed."""
        if tree == code.tree:
            return code
        revision = self._revision(tree, "With its tests")
        tested = replace(self._evaluate(_TESTS, revision), measurements=())
        return Evaluated.of(tree, revision, joined(code.evaluation, tested))

    def with_coverage(self, code: Evaluated) -> Evaluated:
        """Trace a tree that has passed, unless it is known which of its changed lines ran."""
        if code.evaluation.coverage or not self._judged(code.tree):
            return code
        traced = self._evaluate(("coverage",), code.revision)
        return code._replace(evaluation=joined(code.evaluation, traced))

    def scored(self, tree: str, name: str) -> Evaluated:
        """One run of the benchmark, with no gate and no verdict."""
        revision = self._revision(tree, name)
        evaluation = self._evaluate(BENCHMARK, revision)
        score = StageResult(normalized_score=evaluation.score)
        return Evaluated.of(tree, revision, evaluation.with_result(score))

    def as_good_as(self, judged: Revision, tree: str) -> StageResult:
        """It passes if the tree is proven to score as well as another version of the change."""
        revision = self._revision(tree, "Another version")
        found = self._evaluate(AS_GOOD, revision, parent=judged, whole_gain=self.gain_of(judged)).verdict
        return replace(found, reason=found.reason.replace(judged.id, "the change as it was"))

    def gain_of(self, revision: Revision) -> float:
        return abs((revision.normalized_score or 0) - (self.branch.normalized_score or 0))

    def does_as_well(self, whole: Revision, tree: str, lacking: str) -> bool:
        """Whether a tree passes and scores no worse than the whole change, so that losses cannot add up."""
        revision = self._revision(tree, f"Without {lacking}")
        return self._evaluate(TRIM, revision, parent=whole, whole_gain=self.gain_of(whole)).verdict.passed

    def final(self, chosen: Evaluated) -> Evaluation:
        """The closing comparison, the final test and the other cases, unless this tree has had them."""
        config, proofs = self.spec.config, self._proofs()
        trees = self.study.repo.tree_of(self.onto), chosen.tree
        about = "closing", *trees, config.other_cases, config.case_command
        known = proofs and proofs.recall(*about)
        if not known and (judged := self._judged(chosen.tree)):
            known = judged.closing(self._calibration).as_evaluation()
        closing = self.settled(self._closed(chosen.revision, known or Evaluation([], self._calibration)))
        if proofs and closing.verdict.passed and closing.final and closing.final.confirmed:
            proofs.remember(closing, *about)
        return closing

    def _closed(self, revision: Revision, known: Evaluation) -> Evaluation:
        """Each new look at the final test is recorded. Only the last one decides, so an older is repeated."""
        look, last = known.final_test, self.study.last(FinalTest, experiment=self.win.id)
        done = {
            "final": known.final,
            "final-test": look and last and look.comparison and look.created_at == last.created_at,
            "other-cases": any(one.check == OTHER_CASES for one in known.findings),
        }
        stages = [stage for stage in FINAL if not done[stage]]
        if not stages_of(self._request(stages, revision)):
            return known
        fresh = self._evaluate(stages, revision)
        if look := fresh.final_test:
            self.study.add(replace(look, experiment=self.win.id, occasion="ship"))
        return joined(known, fresh)

    def machine(self) -> str:
        """The system, the processor and the number of cores where measuring happens, and a GPU in use."""
        script = _DESCRIBE_MACHINE + _DESCRIBE_GPU if self.spec.config.gpus else _DESCRIBE_MACHINE
        if self.executor.remote:
            said = self._evaluate(COMMAND, self.branch, command=script).results[-1].detail
        else:  # A workspace would have to be set up.
            said = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout
        lines = said.splitlines()[: 4 if self.spec.config.gpus else 3]
        return ", ".join(one_line(line, 80) for line in lines if line)

    def settled(self, evaluation: Evaluation) -> Evaluation:
        """With what the owner has accepted as notes. A price that is new gives it the outcome `HELD`."""
        results = [
            replace(one, findings=with_acceptances(self.study, one.findings)) for one in evaluation.results
        ]
        evaluation = replace(evaluation, results=results)
        prices = having(State.HELD, evaluation.findings)
        if prices and evaluation.verdict.passed:
            return evaluation.with_result(StageResult(Outcome.HELD, "; ".join(one.text for one in prices)))
        return evaluation

    def require_passing(self, evaluation: Evaluation, revision: Revision) -> None:
        """Refuse to ship what has not passed. For a price that is new, the win is held."""
        win = self.win
        if evaluation.verdict.passed:
            return
        if evaluation.outcome is not Outcome.HELD:
            raise self.no_gain(evaluation)
        said = f"{win.id} was not shipped: {evaluation.reason}."
        if self.is_trade_off:
            raise NotShipped(said, f"to have it judged and then accept that, use pevo new --from {win.id}.")
        prices = having(State.HELD, evaluation.findings)
        hold(self.study, win, prices, revision.id)
        held = f"{said} It is held.\n{tail(examples_in(prices))}".rstrip()
        raise NotShipped(held, f"if that is fine: {accept_command(self.study, win)}, and ship it again.")

    def no_gain(self, evaluation: Evaluation) -> PevoError:
        reason = evaluation.reason or "fresh runs show none"
        why = "it does not pass" if evaluation.outcome.is_failure else "its gain is gone"
        return not_shipped(
            self.win,
            f"On the branch as it is now, {why}: {reason}.",
            f"see the logs in {self.logs}. pevo optimize --follow HEAD searches on from the new code, "
            "and pevo ship --as-is takes it without measuring.",
        )

    def request_for_tries(self, name: str) -> EvaluationRequest:
        """What an agent's own runs start from."""
        return self._request(TRY, Revision(id=f"{name}-{next(self._numbers)}"))

    def _verification(self, revision: Revision) -> Verification:
        assert self.verifier
        request, spend = self._request(EXPERIMENT, revision), self.account.part(verifies=True)
        return Verification(agent_from(self.verifier), self.study, self.scope, self.executor, request, spend)

    def _revision(self, tree: str, name: str) -> Revision:
        commit = self.spec.repo.commit(tree, self.branch.commit, f"{name}\n")
        seed = {key: value for key, value in self.win.figures.items() if key == BEST_SEED}
        return Revision(id=f"ship-{next(self._numbers)}", commit=commit, figures=seed)

    def _request(self, stages: Sequence[str], candidate: Revision, **more: Any) -> EvaluationRequest:
        """Against the branch, unless `more` has another parent."""
        usual = {
            "probes": written_probes(self.study, self.spec.config),
            "parent": self.branch,
            "baseline": Revision.of(self.study.find("baseline")) if self._is_known else None,
            "gates": self._gates,
            "calibration": self._calibration,
            "seed": uuid.uuid4().hex,
            "waived": tuple(self._accepted),
        }
        require_agreement(self.study)  # A pull may have come meanwhile.
        spec = self.spec
        if self.is_trade_off:  # The user has seen its figures.
            spec = replace(spec, config=spec.config.model_copy(update={"limits": []}))
        return EvaluationRequest.of(spec, stages, candidate, self.logs / candidate.id, **usual | more)

    def _evaluate(self, stages: Sequence[str], candidate: Revision, **more: Any) -> Evaluation:
        request = self._request(stages, candidate, **more)
        evaluation = self.executor.evaluate(request, self._driver if stages == EXPERIMENT else run_all)
        self._calibration = evaluation.calibration
        record_usage(self.study, evaluation.measurements, 0)
        return evaluation
