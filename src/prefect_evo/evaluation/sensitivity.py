"""The stages of a baseline that learn what set-up builds, and that the benchmark measures the workspace."""

import contextlib
from dataclasses import replace
from pathlib import Path

from prefect_evo.errors import Failure, PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.probe import differences, output_of, probes_of
from prefect_evo.evaluation.seeds import fixed_seeds, measured_files
from prefect_evo.evaluation.values import Revision, StageResult
from prefect_evo.paths import COMPILED, INTERPRETED, is_source
from prefect_evo.progress import progress
from prefect_evo.repo.git import ABSENT
from prefect_evo.scope import Scope
from prefect_evo.text import listing
from prefect_evo.workspace.spec import StudySpec, is_manifest

_GARBAGE = b") this file was broken on purpose by pevo check (\n"
_OVERRIDE = "To go on regardless, set check = false in pevo.toml or pass --no-check."


def fresh_setup(context: StageContext) -> StageResult:
    """Have set-up run again, since it is not yet known which files it depends on."""
    context.workspace.forget_setup()
    return StageResult()


def check(context: StageContext) -> StageResult:
    """Break the code in scope, to learn what set-up builds and to see that the benchmark and gates notice."""
    config = context.config
    scope = Scope(context.repo, context.request.commits[0], config)
    context.calibration.strays = Calibration().new_among(context.log.strays)
    if config.setup:
        _learn_what_is_built(context, scope)
    if config.check:
        progress.info("Checking that the benchmark and the gates notice broken code.")
        _check_sensitivity(context, scope)
    else:
        context.warn("It was not checked that the benchmark measures the workspace.")
    _name_fixed_seeds(context, scope)
    if config.warm_start:
        context.warn("Each child starts from its parent's checkpoint, so more training is part of the gain.")
    return StageResult()


def _name_fixed_seeds(context: StageContext, scope: Scope) -> None:
    model, request, config = context.baseline, context.request, context.config
    if not model.measures_quality or model.seeded or config.all_tasks or config.noise == "deterministic":
        return
    if paths := fixed_seeds(context.repo, request.commits[0], measured_files(config, scope)):
        progress.info(
            f"A seed is fixed in {listing(paths, 3)}. If the score depends on it, a win must hold on "
            "other seeds too. That takes fewer runs if the code reads its seed from $PEVO_SEED."
        )


def _check_sensitivity(context: StageContext, scope: Scope) -> None:
    """Warn of weak guards, or raise a `PevoError` if no edit could move the score."""
    files = [path for path in scope.editable_files if not is_manifest(path)] or scope.editable_files
    named = sorted(path for path in scope.named if scope.refusal(path))
    protected = f" Protected, because a command names them: {listing(named)}." if named else ""
    if helpers := sorted(filter(scope.refusal, scope.helpers)):
        progress.info(said := f"Protected as the benchmark's own helpers and data: {listing(helpers, 12)}.")
        protected += f" {said}"
    widen = "give the files to optimize with --edit, where a literal path lifts a default protection"
    if not files:
        raise PevoError(f"No committed file may be edited.{protected}", f"{widen}. {_OVERRIDE}")
    code = [path for path in files if is_source(path)]
    # Code first, or a spoilt data file would hide that another copy of the code is the one that runs.
    damages: list[tuple[list[str], bytes | None]] = [(code, _GARBAGE)] if code and code != files else []
    damages += [(files, _GARBAGE), (files, None)]
    for paths, content in damages:
        commit = _damaged(context, paths, content)
        if _benchmark_notices(context, commit):
            break
    else:
        raise PevoError(
            f"The benchmark did not notice when the files in scope were broken ({listing(files)}), so it "
            "does not measure the workspace. It may run an installed copy or your own checkout, or the code "
            f"that it runs is out of scope.{protected}",
            "use relative paths in the command; for Python, set python_path in pevo.toml to the folder that "
            f"holds your package; list what `setup` builds from in setup_inputs; or {widen}. " + _OVERRIDE,
        )
    if code and paths != code:
        context.warn(
            f"The benchmark did not notice broken code ({listing(code)}), only other files in scope. "
            "If it should run that code, it is running another copy: see python_path in the docs."
        )
    if context.config.probe and not _probe_notices(context, commit):
        context.warn("The probe did not notice when the files in scope were broken, so it checks nothing.")
    if not (context.request.gates or context.config.probe):
        context.warn("There is no gate, so only the benchmark stands between a wrong change and a win.")
    elif context.request.gates and not _gates_notice(context, commit):
        context.warn("No gate noticed when the files in scope were broken, so none guards their correctness.")


def _learn_what_is_built(context: StageContext, scope: Scope) -> None:
    """Find the sources that set-up builds, and those that it rebuilds rightly on top of its last build."""
    spec, editable = context.workspace.spec, [path for path in scope.editable_files if not is_manifest(path)]

    def notices(suffixes: tuple[str, ...], trial: StudySpec) -> bool:
        context.workspace.spec = trial
        paths = [path for path in sources if path.lower().endswith(suffixes)]
        noticed = _benchmark_notices(context, _damaged(context, paths, _GARBAGE))
        with contextlib.suppress(Failure):
            _runner_for(context, context.request.commits[0])
        return noticed

    for group in (COMPILED, INTERPRETED):
        sources = [path for path in editable if path.lower().endswith(group)]
        if not sources:
            continue
        built = spec if notices(group, spec) else replace(spec, built=spec.built + group)
        # Each suffix is tried apart, since many a Makefile knows its sources and not their headers.
        inputs = {Path(path).suffix.lower() for path in sources if built.is_setup_input(path)}
        suffixes = sorted(inputs.intersection(COMPILED))
        incremental = tuple(one for one in suffixes if notices((one,), replace(built, incremental=(one,))))
        if incremental or built is spec or notices(group, built):
            spec = replace(built, incremental=spec.incremental + incremental)
    context.workspace.spec = spec
    context.calibration.built, context.calibration.incremental = spec.built, spec.incremental


def _runner_for(context: StageContext, commit: str) -> CommandRunner:
    return context.unrecorded(Revision(id="broken", commit=commit), "check")


def _benchmark_notices(context: StageContext, commit: str) -> bool:
    model, baseline = context.baseline, context.evaluation.score
    assert baseline is not None
    try:
        runner = _runner_for(context, commit)
        scores = (runner.sample("check", model).score for _ in range(3 if model.noisy else 1))
        return all(
            abs(score - baseline) > 6 * model.spread and not model.same(score, baseline) for score in scores
        )
    except Failure:
        return True


def _gates_notice(context: StageContext, commit: str) -> bool:
    try:
        runner = _runner_for(context, commit)
        for phase in ("before", "after"):
            runner.run_gates(phase)
    except Failure:
        return True
    return False


def _probe_notices(context: StageContext, commit: str) -> bool:
    probe = probes_of(context)[0]
    sound = output_of(context.twin, probe, 0)
    try:
        broken = output_of(_runner_for(context, commit), probe, 0)
    except Failure:
        return True
    return any(differences(sound, broken, context.calibration.probe_varying))


def _damaged(context: StageContext, paths: list[str], content: bytes | None) -> str:
    """A commit in which these files hold `content`, or are gone."""
    repo, base = context.repo, context.request.commits[0]
    blob = repo.blob(content or b"")
    modes = repo.files(base) if content else dict.fromkeys(paths, ABSENT)
    tree = repo.with_entries(base, {path: (modes[path], blob) for path in paths})
    return repo.commit(tree, base, "Break the code in scope")
