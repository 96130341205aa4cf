"""Measuring an epoch's baseline, and saying what it showed."""

import os
import re
import shlex
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from prefect_evo.config.goal import goal_objection
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.ignored_code import ignored_paths
from prefect_evo.evaluation.pipeline import BASELINE, StageContext, run_all, stages_of
from prefect_evo.evaluation.plan import settings_in_force
from prefect_evo.evaluation.task_sample import is_sample
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision, StageResult
from prefect_evo.execution.executor import Executor
from prefect_evo.hooks.secrets import is_model_key
from prefect_evo.outcome import Outcome, Status
from prefect_evo.progress import progress
from prefect_evo.registry import STAGES
from prefect_evo.report.format import flaky_caveat
from prefect_evo.report.profiles import profile_file
from prefect_evo.search import head_start, known_baselines
from prefect_evo.search.context import RunContext
from prefect_evo.search.epochs import UNCALIBRATED, EpochSpec
from prefect_evo.search.run_budget import record_usage
from prefect_evo.study.records import Epoch, Experiment, Kind, Measurement, ended, now
from prefect_evo.study.recovery import set_aside_refs
from prefect_evo.study.store import Study
from prefect_evo.suggest.siblings import siblings_of
from prefect_evo.text import duration, format_number, listing, roughly, sentence
from prefect_evo.workspace.environment import withheld_keys
from prefect_evo.workspace.files import emptied
from prefect_evo.workspace.isolation import Stray, describe
from prefect_evo.workspace.spec import StudySpec

_KINDS = {
    "speed": "The score is a speed, so edits must keep the code's behaviour.",
    "memory": "The score is memory, so edits must keep the code's behaviour.",
    "size": "The score is a size, so edits must keep the code's behaviour.",
    "quality": "The score is a quality, not a speed, memory or a size, so edits may change results.",
    "object": "The score is that of one best object, so a stored answer or a lucky seed is fine.",
}
_USUAL_FIX = (
    "make the command pass on the committed code, or correct it in pevo.toml. "
    "Commands run in a clean checkout: commit what they need, link ignored data, and install with `setup`."
)


def evaluate_base(
    epoch: EpochSpec,
    executor: Executor,
    name: str,
    logs: Path,
    *,
    quiet: bool = False,
    tests_probe: bool = False,
    after_first_run: Callable[[Evaluation], None] = lambda first_run: None,
) -> Evaluation:
    """Gate, calibrate and check the base commit, unless that is known. Raises a `PevoError` if it is unsound.

    Except on a cluster, `after_first_run` is called once the gates and one benchmark run have passed.
    """
    if objection := goal_objection(epoch.spec.config, epoch.spec.config.metric):  # Before a run is paid for.
        raise PevoError(sentence(objection.reason), objection.fix)
    progress.info(f"Measuring the baseline at {epoch.base[:10]}.")
    for stage in epoch.spec.config.stages:
        STAGES.find(stage)
    spec = Calibration().applied_to(epoch.spec)
    base = Revision(id=name, commit=epoch.base)
    stages = (*BASELINE, "plant-faults") if tests_probe and spec.config.probe else BASELINE
    request = EvaluationRequest.of(spec, stages, base, emptied(logs), seed=uuid.uuid4().hex)
    request = request.but(is_baseline=True)
    if not (executor.remote or tests_probe) and (
        recalled := known_baselines.recall(epoch, request, executor)
    ):
        progress.info("It was calibrated here in the last day, and one more run agrees. That is used again.")
        evaluation = recalled
    else:
        driver = run_all if executor.sends_driver else partial(_in_two_parts, between=after_first_run)
        evaluation = executor.evaluate(request, driver)
        if not (verdict := evaluation.verdict).passed:
            fix = _link_advice(spec, verdict.detail) or verdict.fix or _USUAL_FIX
            raise PevoError(f"On the baseline, {describe_failure(verdict)}", fix + _key_advice(spec))
        if not executor.remote:
            known_baselines.remember(epoch, evaluation, logs)
    known, config = evaluation.calibration, spec.config
    if not evaluation.score:
        known.warnings += filter(None, [_key_advice(spec).strip()])
    known.multi_machine = executor.remote
    for field, value in settings_in_force(config, known.benchmark).items():
        setattr(known, field, value)
    for line in describe_baseline(evaluation):
        progress.info(line)
    if not config.score_only:
        others = ", ".join(kind for kind in _KINDS if kind != known.benchmark.kind)
        fix = f"If that is wrong: pevo init --score-kind KIND, with one of {others}"
        progress.info(f"  {_KINDS[known.benchmark.kind]} {fix}")
    progress.info(f"  {known.design}")
    if is_sample(config, known.benchmark):
        fix = "If they are all there is: pevo init --all-tasks"
        progress.info(f"  Its tasks count as a sample of many more. {fix}")
    for warning in () if quiet else warnings_of(evaluation):
        progress.warning(warning)
    return evaluation


def _in_two_parts(context: StageContext, between: Callable[[Evaluation], None]) -> Evaluation:
    stages = stages_of(context.request)
    calibrating = stages.index("calibrate")
    if (first_run := context.run_stages(stages[:calibrating])).verdict.passed:
        between(first_run)
    return context.run_stages(stages[calibrating:])


def describe_failure(verdict: StageResult) -> str:
    output = f"\nThe end of its output:\n{verdict.detail}" if verdict.detail else ""
    return f"{verdict.reason}.{output}"


def describe_baseline(evaluation: Evaluation) -> Iterator[str]:
    """Say what was read: the score, its unit, the line that it came from, and the other figures."""
    model, figures = evaluation.calibration.benchmark, evaluation.figures()
    shape = model.shape
    assert shape
    spread = roughly(model.spread, shape.unit)
    noise = f"noisy: one run varies by about {spread}" if model.noisy else "deterministic"
    if model.is_object:
        noise = f"that of its best run, which its seed {'does not give' if model.spread else 'gives'} again"
    score = format_number(evaluation.score, shape.unit)
    yield f"The baseline scores {score}, read from {shape.source}. It is {noise}."
    if model.noisy:
        yield "  Noise needs no action: each edit is compared with its parent over repeated runs."
    if shape.scored[1:]:
        tasks = figures["tasks"]
        cases = (f"{name} {format_number(tasks[name], shape.task_units[name])}" for name in shape.scored)
        yield f"  It is the {'sum' if shape.summed else 'geometric mean'} of: {listing(cases, 12)}"
    if shape.line:
        yield f"  The {'first line' if shape.scored[1:] else 'line'} that was read: {shape.line}"
    if metrics := figures["metrics"]:
        others = (f"{name} {format_number(one, model.metric_unit(name))}" for name, one in metrics.items())
        yield f"  Other figures: {listing(others, 12)}"
    if model.seeded:
        yield "  It depends on PEVO_SEED, so each pair of runs shares a fresh seed."
    if model.curve_spread is not None:
        yield "  It reports a learning curve, so hopeless runs are stopped early."
    if model.takes_subsets:
        yield "  It reads PEVO_TASKS, so each experiment first races on some of the tasks."
    if model.biased:
        yield "  It scored differently in two workspaces, so the sides of a comparison take turns in each."
    if recorded := evaluation.calibration.recorded:
        yield f"  {sentence(recorded)}"
    for name, suite in evaluation.calibration.suites.items():
        if suite.is_slow:
            yield f"  Gate {name} takes {duration(suite.seconds)}, so only a would-be win runs it whole."
    for name, how in evaluation.calibration.exclusive.items():
        yield f"  {sentence(f'{name} {how}, so it will run alone')}"
    for name, tests in evaluation.calibration.flaky.items():
        yield f"  {sentence(flaky_caveat(name, tests))}"


def warnings_of(evaluation: Evaluation) -> list[str]:
    """A baseline's warnings: those that stay as caveats, and those on how its output was read."""
    shape = evaluation.calibration.benchmark.shape
    return [
        *evaluation.calibration.warnings,
        *evaluation.calibration.repeats_warning,
        *_strays_warning(evaluation.calibration.strays or []),
        *(f"In the benchmark's output, {one}." for one in (shape.warnings if shape else ())),
    ]


def _strays_warning(strays: list[Stray]) -> list[str]:
    return [f"The baseline tried to write {describe(strays)}"] if strays else []


def _key_advice(spec: StudySpec) -> str:
    if unset := [name for name in spec.config.pass_env if name not in os.environ]:
        return f" pass_env names {listing(unset)}, which this shell has not exported."
    if spec.config.confine is True and any(map(is_model_key, spec.config.pass_env)):
        return " With confine = true, a benchmark cannot reach a hosted model: pevo config set confine auto"
    if not (keys := withheld_keys(spec)):
        return ""
    return f" Commands do not get {listing(keys)}. If one needs a key: pevo init --pass-env {keys[0]}"


def _link_advice(spec: StudySpec, output: str) -> str:
    """Advice, if a failure's output names a file that the checkout has and workspaces lack."""
    if siblings := [path for path in siblings_of(spec.repo) if path not in spec.config.link]:
        return (
            f"the project depends on {siblings[0]}. Add it with pevo init --link {shlex.quote(siblings[0])}"
        )
    if not re.search(r"(?i)no module|cannot (find|import|open)|no such file|not found", output):
        return ""
    for path in ignored_paths(spec.repo):
        if path not in spec.config.link and re.search(rf"\b{re.escape(PurePosixPath(path).stem)}\b", output):
            return (
                f"your checkout has {path}, which git ignores, so workspaces lack it. "
                f"Add it with pevo init --link {shlex.quote(path)}, or have --setup make it."
            )
    return ""


def start_epoch(context: RunContext, let_agents_start: Callable[[], None] | None = None) -> None:
    """Measure and store the baseline.

    If calibrating it will take long, its first run is stored meanwhile, and `let_agents_start` is called.
    """
    study, epoch, started = context.study, context.epoch, now()
    number = _next_number(study, epoch)
    name = f"baseline-{number}" if number > 1 else "baseline"
    if number > 1:
        progress.info(f"Epoch {number} starts, because {epoch.new_epoch}. Earlier scores no longer compare.")
    elif not study.latest_epoch() and set_aside_refs(study.repo, study.name, set()):
        progress.warning("The commits of an earlier store's experiments are now under refs/pevo/_recovered.")
    profile_file(study, name).unlink(missing_ok=True)

    def after_first_run(first_run: Evaluation) -> None:
        if let_agents_start and head_start.is_worth_it(first_run, context.config):
            fingerprint = epoch.fingerprint | {UNCALIBRATED: "yes"}
            _store(context, name, number, fingerprint, head_start.provisional(first_run, context.config))
            progress.info("The first run has passed. Agents start now, while the baseline is calibrated.")
            let_agents_start()

    logs = study.evidence_dir(name, 1)
    evaluation = evaluate_base(epoch, context.executor, name, logs, after_first_run=after_first_run)
    _store(context, name, number, epoch.fingerprint, evaluation)
    record_usage(study, runs_since(started, evaluation), context.run)


def runs_since(started: str, baseline: Evaluation) -> list[Measurement]:
    """Its runs, less those that an earlier command made and paid for."""
    return [run for run in baseline.measurements if run.created_at >= started]


def _next_number(study: Study, epoch: EpochSpec) -> int:
    """An epoch that was never calibrated has no verdicts, and is taken over unless its edits are stale."""
    if not (last := study.latest_epoch()):
        return 1
    if UNCALIBRATED not in last.fingerprint:
        return last.number + 1
    edits = (one for one in study.all(Experiment, epoch=last.number) if one.parent)
    if last.base != epoch.base and any(one.commit or one.status is Status.RUNNING for one in edits):
        return last.number + 1
    return last.number


def _store(
    context: RunContext, name: str, number: int, fingerprint: dict[str, str], evaluation: Evaluation
) -> None:
    study, base, reason = context.study, context.epoch.base, context.epoch.new_epoch
    assert reason
    study.repo.pin(f"{study.name}/{name}", base)
    baseline = Experiment(
        name,
        number=0,
        epoch=number,
        parent=None,
        kind=Kind.BASELINE,
        hypothesis="The code as it was",
        commit=base,
        tree=study.repo.tree_of(base),
        run=context.run,
        finished_at=now(),
        **ended(Outcome.BASELINE, reason),
        **evaluation.figures(),
    )
    settings = context.config.model_dump(), evaluation.calibration.model_dump()
    epoch = Epoch(number, base, name, reason, fingerprint, *settings)
    with study.transaction():
        if study.last(Epoch, number=number):
            study.change(Epoch, {"number": number}, **vars(epoch))
            study.change(Experiment, {"id": name}, **vars(baseline))
        else:
            study.add(epoch, baseline)
        study.add(*evaluation.gates, *evaluation.measurements)
