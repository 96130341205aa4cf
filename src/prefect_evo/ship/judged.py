"""What the search has proven of a tree, and which checks it still owes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from prefect_evo.checks import CHECKS
from prefect_evo.config.document import FILE_NAME
from prefect_evo.config.schema import Gate, StudyConfig
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.purposes import CLOSING
from prefect_evo.evaluation.stored import StoredEvaluation
from prefect_evo.evaluation.values import Coverage, Evaluation, Revision
from prefect_evo.findings import BEHAVIOUR, OTHER_CASES, Finding, State, having
from prefect_evo.hooks.secrets import mask
from prefect_evo.outcome import Outcome
from prefect_evo.search.closing import gain_in_verdict
from prefect_evo.search.written_probes import GENERAL, WORKLOAD, saved_scripts
from prefect_evo.study.records import Experiment, FinalComparison, FinalTest, GateResult, Measurement
from prefect_evo.study.store import Study

_OF_A_GATE = ("reliability", "writes", "guards")
_OF_THE_WHOLE = (BEHAVIOUR, "api", "slowdowns", "workloads")
"""The checks that compare a step only with its parent, so that small losses could add up."""


@dataclass(frozen=True)
class Owed:
    """What to run on a tree beside the search's verdict."""

    stages: Sequence[str]
    gates: Sequence[Gate]
    waived: Sequence[str]


@dataclass(frozen=True)
class Judged:
    """The steps that lead from one tree to another. Their verdicts stand under today's settings."""

    study: Study
    config: StudyConfig
    start: Experiment
    steps: Sequence[Experiment]

    @classmethod
    def find(cls, study: Study, config: StudyConfig, onto: str, tree: str) -> "Judged | None":
        """The shortest line from the files of `onto` to `tree`. The settings file is no part of either."""
        epoch = study.epoch()
        old, new = (study.repo.with_files_of(one, epoch.base, FILE_NAME.__eq__) for one in (onto, tree))
        lines = list[Judged]()
        for path in (study.path_to(win) for win in study.wins(epoch) if win.tree == new):
            lines += (
                cls(study, config, one, path[at:]) for at, one in enumerate(path[:-1], 1) if one.tree == old
            )
        return min((one for one in lines if one._stands()), key=lambda one: len(one.steps), default=None)

    @property
    def win(self) -> Experiment:
        return self.steps[-1]

    @property
    def is_one_step(self) -> bool:
        return len(self.steps) == 1

    def verdict(self, gates: Sequence[Gate], calibration: Calibration) -> Evaluation:
        """Of several steps, it has only the findings on their whole change."""
        win, passed = self.win, self._passed_gates()
        findings = [one for one in win.findings if one.check != OTHER_CASES]
        if not self.is_one_step:
            findings = [one for one in findings if not one.step]
        runs = [run for run in self._runs(win) if run.purpose not in CLOSING]
        return StoredEvaluation(
            outcome=Outcome.BETTER,
            reason=win.reason,
            figures=Revision.of(win).model_dump(),
            findings=findings,
            calibration=calibration,
            measurements=runs if self.is_one_step else (),
            gates=[passed[_key(gate)] for gate in gates if _key(gate) in passed],
            coverage=_coverage_in(findings),
            probed_lines=_probed_lines_in(findings),
        ).as_evaluation()

    def owed(self, gates: Sequence[Gate], calibration: Calibration) -> Owed:
        """For gates and probes that came later or were put off, and for the sum of several steps."""
        passed, stages, checks = self._passed_gates(), list[str](), list[str]()
        if due := [gate for gate in gates if _key(gate) not in passed]:
            stages.append("gate")
            if any(gate.phase == "after" for gate in due):
                stages += ["benchmark", "gate-after"]
            stages.append("whole-gate")
            checks += _OF_A_GATE
        if any(self._unseen_probes()) or not self.is_one_step:
            stages.append("probe")
        if not self.is_one_step:
            if calibration.holdout and calibration.holdout.noisy:
                stages.append("holdout")
            checks += _OF_THE_WHOLE
        if stages:
            stages.append("checks")
        return Owed(stages, due, [name for name in CHECKS if name not in checks])

    def closing(self, calibration: Calibration) -> StoredEvaluation:
        """The closing comparison, the final test and the other cases, as far as they have been made."""
        study, win = self.study, self.win
        final = gain_in_verdict(study, self.config, win) if self.is_one_step else None
        if self.start.parent:
            return StoredEvaluation(calibration=calibration, final=final)
        final = study.last(FinalComparison, experiment=win.id) or final
        look, then = study.last(FinalTest, experiment=win.id), study.epoch().config
        is_same = all(then.get(key) == getattr(self.config, key) for key in ("other_cases", "case_command"))
        cases = [one for one in win.findings if one.check == OTHER_CASES and one.state is not State.NOT_RUN]
        return StoredEvaluation(
            calibration=calibration,
            final=final if final and final.confirmed else None,
            final_test=replace(look, worse=bool(look.worse)) if look and look.occasion == "close" else None,
            findings=cases if is_same else (),
            measurements=[run for run in self._runs(win) if run.purpose in CLOSING],
        )

    def _stands(self) -> bool:
        """A workload is judged by the measured gain, and a plug-in may read anything, so they need it all."""
        if any(stem.startswith(WORKLOAD) for stem in self._unseen_probes()):
            return False
        if self.config.stages and not self.is_one_step:
            return False
        unconfirmed = Calibration.of(self.study.epoch()).unconfirmed
        for step in self.steps:
            was_cut_short = any(one.check == "memory" for one in having(State.NOT_RUN, step.findings))
            if step.rule != self.config.rule or step.id in unconfirmed or was_cut_short:
                return False
        return True

    def _unseen_probes(self) -> Iterator[str]:
        """The stems of those that some step may have missed. A verifier saves its own at any time."""
        for file in saved_scripts(self.study):
            saved = datetime.fromtimestamp(file.stat().st_ctime, UTC)
            for step in self.steps:
                began = step.created_at
                if file.stem in (GENERAL, WORKLOAD):
                    began = min((run.created_at for run in self._runs(step)), default=began)
                if saved >= datetime.fromisoformat(began):
                    yield file.stem

    def _runs(self, step: Experiment) -> list[Measurement]:
        return self.study.all(Measurement, experiment=step.id, attempt=step.attempt)

    def _passed_gates(self) -> dict[tuple[str, str, str], GateResult]:
        """A part of a slow gate leaves a record only if it fails."""
        runs = self.study.all(GateResult, experiment=self.win.id, attempt=self.win.attempt, problem=None)
        return {(run.name, run.command, run.phase): run for run in runs}


def _key(gate: Gate) -> tuple[str, str, str]:
    return gate.name, mask(gate.command), gate.phase


def _coverage_in(findings: Sequence[Finding]) -> Coverage | None:
    """For display, from the words of the finding. None unless they tell it all."""
    match [one for one in findings if one.check == "coverage"]:
        case [Finding(state=State.PASSED)]:
            return Coverage([], [])
        case [Finding(state=State.NOTE, text=text)] if text[-1].isdigit():
            return Coverage(text.partition(" lines ")[2].split(", "), [])
    return None


def _probed_lines_in(findings: Sequence[Finding]) -> int | None:
    """For display, from the words of the finding."""
    said = "".join(one.text for one in having(State.PASSED, findings) if one.check == "probe")
    return int(found[0]) if (found := re.search(r"\d+", said)) else None
