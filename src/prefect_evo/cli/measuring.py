"""`pevo check`, `pevo profile` and `pevo compare`: measuring outside a run."""

import contextlib
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prefect_evo.backends.start import open_executor
from prefect_evo.cli.common import emit, open_study, remark
from prefect_evo.cli.flows import prefect_for
from prefect_evo.cli.live import showing_progress
from prefect_evo.cli.proposing import open_proposer
from prefect_evo.cli.setting_flags import settings_from
from prefect_evo.cli.tries import answer_with
from prefect_evo.config.document import benchmarked_studies
from prefect_evo.config.load import load_config, validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.discovery.subfolder import from_root, subfolder_of
from prefect_evo.errors import PevoError
from prefect_evo.execution.executor import Executor, TemporaryExecutor
from prefect_evo.execution.tries import TryContext, TryRequest
from prefect_evo.manual.experiments import manual_context, on_backend
from prefect_evo.objective import BUILT_IN, WALL_TIME
from prefect_evo.process.supervisor import supervised
from prefect_evo.profiling.text import describe_function, functions_named
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import cache_dir, find_repo
from prefect_evo.report.comparison import as_markdown, as_text, is_regression
from prefect_evo.report.profiles import stored_profile
from prefect_evo.search import known_baselines
from prefect_evo.search.baseline import evaluate_base, runs_since, warnings_of
from prefect_evo.search.bisecting import bisect, require_line
from prefect_evo.search.compare import Comparer
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.search.profiles import profile_text, take_profile
from prefect_evo.search.run_budget import dollars_of
from prefect_evo.ship.project_checks import missing_tools
from prefect_evo.study.records import now
from prefect_evo.suggest import benchmarks_of
from prefect_evo.text import count, one_line
from prefect_evo.workspace.files import remove

WORSE = 3


def check(arguments: Namespace) -> None:
    repo = find_repo(Path.cwd())
    config = load_config(repo.root, arguments.study, {"backend": arguments.backend})
    config = config.model_copy(update={"check": True})
    epoch = resolve_epoch(repo, config, None, allow_dirty=arguments.allow_dirty)
    early = [*epoch.warnings, *missing_tools(epoch.spec, epoch.base, epoch.scope.editable_files)]
    for warning in early:
        remark(f"Warning: {warning}")
    if arguments.again:
        known_baselines.forget(epoch)
    started = now()
    with _executor_for(repo, config) as executor, tempfile.TemporaryDirectory() as logs:
        evaluation = evaluate_base(epoch, executor, "baseline", Path(logs, "logs"))
    model, warnings = evaluation.calibration.benchmark, [*early, *warnings_of(evaluation)]
    data = {"score": evaluation.score, "noisy": model.noisy, "spread": model.spread, "warnings": warnings}
    assert model.shape
    data |= model.shape.model_dump(include={"source", "line", "unit", "metric_units", "task_units"})
    data |= {key: evaluation.figures()[key] for key in ("metrics", "tasks")}
    lines = ["The benchmark measures the workspace. Next: pevo optimize"]
    if config.gates and not any(suite.failing for suite in evaluation.calibration.suites.values()):
        lines.insert(0, "The gates pass.")
    if config.cost_metric:
        paid = runs_since(started, evaluation)
        data["dollars"] = dollars_of(paid, config)
        runs = count(len(paid), "run")
        lines.insert(0, f"Its {runs} on sound code cost ${data['dollars']:.2f}, which no budget counts.")
    emit(arguments, data, lines)


def profile(arguments: Namespace) -> int:
    if not arguments.experiment and TryContext.around(Path.cwd()):
        return answer_with(arguments, "profile", TryRequest(profile=True, function=arguments.function))
    with open_study(arguments) as study:
        experiment = study.find(arguments.experiment or "best")
        if not experiment.commit:
            raise PevoError(f"{experiment.id} has no edit to profile.", "pevo tree lists the others.")
        found = stored_profile(study, experiment.id)
        if not found or found.problem or arguments.again:
            context = manual_context(study)
            with supervised(), prefect_for(context.config.search.backend), on_backend(context) as started:
                found = take_profile(started, experiment, again=True)
        if found.problem:
            raise PevoError(
                f"{experiment.id} has no profile: {found.problem}.",
                "set `profile` in pevo.toml to a command that writes folded stacks or speedscope.",
            )
        text = f"Profile of {experiment.id}. {profile_text(study, experiment, 20)}"
        if arguments.function:
            paths = [one.file for one in functions_named(found, arguments.function) if one.file]
            contents = study.repo.read(f"{experiment.commit}:{path}" for path in paths)
            text = describe_function(found, arguments.function, dict(zip(paths, contents, strict=True)))
    emit(arguments, {"id": experiment.id, **found.model_dump(exclude={"problem", "weight"})}, [text])
    return 0


def compare(arguments: Namespace) -> int:
    repo, form = find_repo(Path.cwd()), (arguments.format or "text").lower()
    if form not in ("text", "markdown", "md", "json"):
        raise PevoError(f"--format cannot be {one_line(form, 40)!r}.", "give text, markdown or json.")
    old, new = (_commit(repo, ref) for ref in (arguments.old, arguments.new))
    if arguments.bisect:
        require_line(repo, old, new)
    config = _settings(repo, arguments)
    cache_dir().mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="compare-", dir=cache_dir())).resolve()
    try:
        with _executor_for(repo, config) as started:
            executor = TemporaryExecutor(folder) if config.search.backend == "worktree" else started
            comparer = Comparer(repo, config, old, executor, folder / "logs")
            result = comparer.compare(new)
            if arguments.bisect:
                result["bisect"] = bisect(repo, comparer, result) if is_regression(result) else None
    finally:
        remove(folder)
    arguments.json = arguments.json or form == "json"
    render = as_text if form == "text" else as_markdown
    emit(arguments, result, render(result, arguments.old, arguments.new))
    return WORSE if is_regression(result) else 0


@contextlib.contextmanager
def _executor_for(repo: Repo, config: StudyConfig) -> Iterator[Executor]:
    backend = config.search.backend
    with supervised(), showing_progress(), prefect_for(backend), open_executor(repo, config) as executor:
        yield executor


def _commit(repo: Repo, ref: str) -> str:
    if commit := None if ref.startswith("-") else repo.resolve(f"{ref}^{{commit}}"):
        return commit
    fix = "give a branch, a tag or a commit. In a shallow clone, fetch it first."
    raise PevoError(f"{one_line(ref, 80)!r} names no commit.", fix)


def _settings(repo: Repo, arguments: Namespace) -> StudyConfig:
    """The flags over the study's settings, or over those of a benchmark tool that is found.

    Only gates that are given as flags run.
    """
    given, folder = settings_from(arguments), subfolder_of(repo, Path.cwd())
    known: dict[str, Any] = {}
    if arguments.study or benchmarked_studies(repo.root):
        known = load_config(repo.root, arguments.study).model_dump(exclude={"gates", "limits"})
    elif "benchmark" not in given:
        with open_proposer(repo, folder, given) as proposer:
            proposer.fits = False
            if found := proposer.first_that_works(one for one in benchmarks_of(proposer.project) if one.goal):
                given = proposer.trial.with_given(found.values)
    if folder:
        given = from_root(repo, folder, given, new=not known)
    values = known | given
    if (values.get("metric") or "").lower() in (WALL_TIME, *BUILT_IN):
        values.setdefault("goal", "min")
    for key in ("benchmark", "goal"):
        if key not in values:
            fix = 'give both: pevo compare OLD NEW --benchmark "COMMAND" --goal min (or max)'
            raise PevoError(f"--{key} is missing.", fix)
    return validated(StudyConfig, values, "the options")
