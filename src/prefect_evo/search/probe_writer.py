"""Where the benchmark's calls cannot be replayed, a model writes a probe and a held-out benchmark."""

from dataclasses import replace
from typing import Literal

from prefect_evo.coding_agents.base import Agent
from prefect_evo.coding_agents.excerpts import excerpts
from prefect_evo.coding_agents.question import as_data
from prefect_evo.coding_agents.readable_copy import readable_copy
from prefect_evo.errors import AgentFailure, Failure, MachineLost
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.pipeline import NEW_PROBE, NEW_WORKLOAD
from prefect_evo.evaluation.values import EvaluationRequest, Revision
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.search.context import RunContext
from prefect_evo.search.profiles import profile_text
from prefect_evo.search.sources import benchmark_source
from prefect_evo.search.written_probes import GENERAL, WORKLOAD, Script, saved_scripts
from prefect_evo.text import one_line, tail

ROUNDS = 3
_GOOD_SHARE = 0.75
"""A probe that notices less than this is sent back, while rounds remain."""


def needs_probe(context: RunContext) -> bool:
    """Once for each epoch, unless the attempt was cut short."""
    return _lacks_probe(context) or _lacks_workload(context)


def write_probe(context: RunContext, writer: Agent) -> None:
    if _lacks_probe(context):
        _write_probe(context, writer)
    if _lacks_workload(context):
        _write_workload(context, writer)


def _lacks_probe(context: RunContext) -> bool:
    known = Calibration.of(context.study.epoch())
    return _is_wanted(context, known) and not (context.config.probe or known.probe_strength or known.no_probe)


def _lacks_workload(context: RunContext) -> bool:
    known = Calibration.of(context.study.epoch())
    is_timed = known.benchmark.is_about_speed(context.study.epoch().objective)
    is_timed = is_timed and (known.benchmark.noisy or known.benchmark.counts_instructions)
    has_one = any(file.stem == WORKLOAD for file in saved_scripts(context.study))
    return _is_wanted(context, known) and is_timed and not (has_one or known.asked_for_workload)


def _is_wanted(context: RunContext, known: Calibration) -> bool:
    keeps = known.benchmark.should_keep_behaviour(context.config)
    return context.config.llm.probe and keeps and not known.replays_benchmark and context.may_spend()


def _write_workload(context: RunContext, writer: Agent) -> None:
    try:
        script = _Writing(context, writer, "workload").running_workload()
    except (AgentFailure, MachineLost) as trouble:
        said = trouble.cause if isinstance(trouble, MachineLost) else trouble
        progress.warning(f"No held-out benchmark was written, and the next run will try again: {said}")
        return
    except Failure as failure:
        progress.warning(f"There is no held-out benchmark of other uses: {failure}.")
    else:
        progress.info(f"A held-out benchmark of other uses is in {script.save(context.study, WORKLOAD)}")
    context.study.update_calibration(asked_for_workload=True)


def _write_probe(context: RunContext, writer: Agent) -> None:
    """Keep the strongest sound probe of some rounds. That of an earlier epoch is tried first."""
    study = context.study
    earlier = {file: script for file, script in saved_scripts(study).items() if file.stem == GENERAL}
    try:
        script, found = _Writing(context, writer, "probe").best(next(iter(earlier.values()), None))
    except (AgentFailure, MachineLost) as trouble:
        said = trouble.cause if isinstance(trouble, MachineLost) else trouble
        progress.warning(f"No probe was written, and the next run will try again: {said}")
        return
    except Failure as failure:
        warning = f"There is no probe, so only the gates check behaviour: {failure}."
        script, found = None, Calibration(no_probe=True, warnings=[warning])
        progress.warning(found.warnings[0])
    for file in earlier:
        file.replace(file.with_name(f"{file.name}.old"))
    if script:
        progress.info(f"The probe {found.probe_strength}. It is in {script.save(study, GENERAL)}")
    learnt = found.model_dump(include={"probe_strength", "probe_varying", "no_probe"})
    with study.transaction():
        study.update_calibration(**learnt, warnings=[*study.epoch().calibration["warnings"], *found.warnings])


class _Writing:
    def __init__(self, context: RunContext, writer: Agent, kind: Literal["probe", "workload"]) -> None:
        self._context, self._writer, self._kind = context, writer, kind
        self._epoch = context.study.epoch()
        self._logs = context.study.evidence_dir(self._epoch.baseline, 1) / f"{kind}-writer"
        self._history: list[tuple[str, str]] = []

    def running_workload(self) -> Script:
        """One that fails gets one more try."""
        objection = ""
        while True:
            try:
                self._test(script := self._ask(objection), len(self._history))
            except Failure as failure:
                if objection or isinstance(failure, AgentFailure) or not self._context.may_spend():
                    raise
                objection = f"{failure.reason}. {failure.fix}\n{tail(failure.detail)}"
            else:
                return script

    def best(self, earlier: Script | None) -> tuple[Script, Calibration]:
        """Raises a `Failure` that says why none can be trusted."""
        sound: list[tuple[float, Script, Calibration]] = []
        objection = problem = ""
        for number in range(not earlier, ROUNDS + 1):
            if number and not self._context.may_spend():
                break
            try:
                script = earlier if earlier and not number else self._ask(objection)
                found = self._test(script, number)
            except Failure as failure:
                if isinstance(failure, AgentFailure) or failure.outcome is Outcome.ABANDONED:
                    raise
                problem = failure.reason
                objection = f"{problem}. {failure.fix}\n{tail(failure.detail)}"
                continue
            strength = found.probe_strength
            assert strength
            problem = f"the one that was written {strength}"
            objection = f"It {strength}. It printed the same with these lines:\n" + "\n".join(strength.missed)
            if not strength.is_weak:
                sound.append((strength.share, script, found))
            if strength.share >= _GOOD_SHARE:
                break
        if not sound:
            raise Failure(Outcome.BAD_EDIT, problem or "the budget was spent")
        return max(sound, key=lambda one: one[0])[1:]

    def _ask(self, objection: str) -> Script:
        context, base = self._context, self._epoch.base
        scope, config = context.epoch.scope, context.config
        progress.info(f"A model is {'mending the' if self._history else 'writing a'} {self._kind}.")
        if self._history:
            request = (
                f"{as_data({f'Your {self._kind} was turned down': objection})}\n\nWrite it again, whole."
            )
        else:
            benchmark = benchmark_source(context.spec, scope, base)
            profile = profile_text(context.study, context.study.get(self._epoch.baseline))
            files, hints = scope.visible(scope.editable_files), f"{profile}\n{benchmark}"
            code = excerpts(context.study.repo, base, files, hints, 40_000)
            request = as_data({"Objective": config.aim, "Benchmark": benchmark, "Code": code})
        question = context.question(f"{self._kind}-writer", request, self._logs / "model.log", "probe")
        self._logs.mkdir(parents=True, exist_ok=True)
        with readable_copy(context.spec, scope, base) as copy:
            answer = self._writer.ask(replace(question, history=[*self._history], repository=copy))
        self._history.append((request, answer))
        if script := Script.in_answer(answer):
            return script
        if "NO PROBE" in answer:
            raise Failure(Outcome.ABANDONED, one_line(answer.partition("NO PROBE")[2].strip(":. \n"), 300))
        raise Failure(Outcome.BAD_EDIT, "the answer held no script in python, javascript or sh")

    def _test(self, script: Script, number: int) -> Calibration:
        """Each round plants other faults, so that the share is not one that the model has been told."""
        context, epoch = self._context, self._epoch
        known = Calibration.of(epoch).model_copy(update={"warnings": [], "probe_varying": []})
        base, logs = Revision(id=epoch.baseline, commit=epoch.base), self._logs / f"round-{number}"
        is_workload = self._kind == "workload"
        stages = NEW_WORKLOAD if is_workload else NEW_PROBE
        request = EvaluationRequest.of(context.spec, stages, base, logs, calibration=known)
        probe = script.as_probe(context.config, f"the {self._kind}", is_workload=is_workload)
        request = request.but(probes=(probe,), seed=context.seed_for("probe", number))
        evaluation = context.executor.evaluate(request)
        if not (verdict := evaluation.verdict).passed:
            raise Failure(verdict.outcome, verdict.reason, verdict.detail, fix=verdict.fix)
        return evaluation.calibration
