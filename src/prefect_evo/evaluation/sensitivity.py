"""The stages of a baseline that learn what set-up builds, and that the benchmark measures the workspace."""

import contextlib
from collections import defaultdict
from dataclasses import replace
from pathlib import PurePosixPath

from prefect_evo.errors import Failure, PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.breaking import GARBAGE, NoticedBy, damaged, runner_for, who_notices
from prefect_evo.evaluation.gates import GateRunner
from prefect_evo.evaluation.ignored_code import check_ignored_code
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.probe import differences, output_of, probes_of
from prefect_evo.evaluation.seeds import fixed_seeds, measured_files, shift_seeds
from prefect_evo.evaluation.suites import SLOW_SECONDS
from prefect_evo.evaluation.values import StageResult
from prefect_evo.paths import COMPILED, HEADERS, is_peripheral, is_source
from prefect_evo.progress import progress
from prefect_evo.scope import Scope
from prefect_evo.text import listing
from prefect_evo.workspace.spec import StudySpec, is_manifest

_OVERRIDE = "To go on regardless, set check = false in pevo.toml or run pevo optimize --no-check."
_MOST_KINDS = 5
"""Files of rarer kinds are tried when an edit first changes them."""


def fresh_setup(context: StageContext) -> StageResult:
    """Have set-up run again, since it is not yet known which files it depends on."""
    if not context.workspace.was_just_set_up(context.request.commits[0]):
        context.workspace.forget_setup()
    return StageResult()


def check(context: StageContext) -> StageResult:
    """Break the code in scope, to learn what set-up builds and to see that the benchmark and gates notice."""
    config = context.config
    scope = Scope(context.repo, context.request.commits[0], config)
    context.calibration.strays = Calibration().new_among(context.log.strays)
    if config.check:
        progress.info("Checking that the benchmark and the gates notice broken code.")
        check_ignored_code(context, _OVERRIDE)
    kinds, noticed = _kinds_of_source(scope), dict[str, str]()
    if config.setup or (config.check and len(kinds) > 1 and not config.is_metered):
        noticed = _try_each_kind(context, kinds)
    if config.check:
        _check_sensitivity(context, scope, next(iter(noticed.values()), None))
    else:
        context.warn("It was not checked that the benchmark measures the workspace.")
    if unrun := [kind for kind in kinds if noticed and kind not in noticed and not config.setup]:
        said = f"The benchmark did not notice broken {listing(unrun)} files, so edits to them gain nothing."
        if any(kind in COMPILED and kind not in HEADERS for kind in unrun):
            context.warn(f"{said} If they must be compiled first, give the command: pevo init --setup CMD")
        else:
            progress.info(said)
    _name_fixed_seeds(context, scope)
    if config.warm_start:
        context.warn("Each child starts from its parent's checkpoint, so more training is part of the gain.")
    return StageResult()


def _name_fixed_seeds(context: StageContext, scope: Scope) -> None:
    model, request, config = context.baseline, context.request, context.config
    if not model.measures_quality or model.seeded or config.all_tasks or config.noise == "deterministic":
        return
    paths = fixed_seeds(context.repo, request.commits[0], measured_files(config, scope))
    if paths and _may_depend_on_seeds(context, paths):
        progress.info(
            f"A seed is fixed in {listing(paths, 3)}. If the score depends on it, a win must hold on "
            "other seeds too. That takes fewer runs if the code reads its seed from $PEVO_SEED."
        )


def _may_depend_on_seeds(context: StageContext, paths: list[str]) -> bool:
    """An exact score that other seeds leave as it is does not, as when their code never runs."""
    if context.baseline.noisy or context.config.is_metered:
        return True
    commit = shift_seeds(context.repo, context.request.commits[0], paths, 1)
    return bool(who_notices(context, commit, context.evaluation.score))


def _check_sensitivity(context: StageContext, scope: Scope, commit: str | None) -> None:
    """Warn of weak guards, or raise a `PevoError` if no edit could move the score.

    `commit` is a broken one that the benchmark is already known to notice.
    """
    files = [path for path in scope.editable_files if not is_manifest(path)] or scope.editable_files
    named = sorted(path for path in scope.named if scope.refusal(path))
    protected = f" Protected, because a command names them: {listing(named)}." if named else ""
    if helpers := sorted(filter(scope.refusal, scope.helpers)):
        progress.info(said := f"Protected as the benchmark's own helpers and data: {listing(helpers, 12)}.")
        protected += f" {said}"
    widen = "name the files to optimize with pevo init --edit. A literal path lifts a default protection"
    if not files:
        raise PevoError(f"No committed file may be edited.{protected}", f"{widen}. {_OVERRIDE}")
    commit = commit or _noticed_damage(context, files)
    is_unbegun = not (context.evaluation.score and any(map(is_source, files)))
    if not commit and context.config.score_only and is_unbegun:  # There is no solution yet to break.
        return
    if not commit:
        raise PevoError(
            f"The benchmark did not notice when the files in scope were broken ({listing(files)}), so it "
            "does not measure the workspace. It may run an installed copy or your own checkout, or the code "
            f"that it runs is out of scope.{protected}",
            "use relative paths in the command; for Python, set python_path in pevo.toml to the folder that "
            f"holds your package; list what `setup` builds from in setup_inputs; or {widen}. " + _OVERRIDE,
        )
    if context.config.probe and not _probe_notices(context, commit):
        context.warn("The probe did not notice when the files in scope were broken, so it checks nothing.")
    if not (context.request.gates or context.config.probe):
        context.warn("There is no gate, so only the benchmark stands between a wrong change and a win.")
    elif context.request.gates and not _gates_notice(context, commit):
        context.warn("No gate noticed when the files in scope were broken, so none guards their correctness.")


def _noticed_damage(context: StageContext, files: list[str]) -> str | None:
    code = [path for path in files if is_source(path)]
    # Code first, or a spoilt data file would hide that another copy of the code is the one that runs.
    damages: list[tuple[list[str], bytes | None]] = [(code, GARBAGE)] if code and code != files else []
    for paths, content in (*damages, (files, GARBAGE), (files, None)):
        commit = damaged(context, paths, content)
        if not who_notices(context, commit, context.evaluation.score):
            continue
        if code and paths != code:
            context.warn(
                f"The benchmark did not notice broken code ({listing(code)}), only other files in scope. "
                "If it should run that code, it is running another copy: see python_path in the docs."
            )
        if len(paths) == 1:
            context.calibration.reached[paths[0]] = True
        return commit
    return None


def _kinds_of_source(scope: Scope) -> dict[str, list[str]]:
    """The editable sources by their suffix, the commonest first."""
    sources = [path for path in scope.editable_files if is_source(path) and not is_manifest(path)]
    kinds = defaultdict[str, list[str]](list)
    for path in [path for path in sources if not is_peripheral(path)] or sources:
        kinds[PurePosixPath(path).suffix.lower()].append(path)
    return dict(sorted(kinds.items(), key=lambda kind: -len(kind[1]))[:_MOST_KINDS])


def _try_each_kind(context: StageContext, kinds: dict[str, list[str]]) -> dict[str, str]:
    """Learn which kinds set-up builds. Returns those that were noticed, each with its broken commit."""
    noticed = {}
    for kind, paths in kinds.items():
        # A file that set-up names makes it run in any case, which would hide that the others do not.
        paths = [path for path in paths if not context.workspace.spec.is_setup_input(path)] or paths
        commit = damaged(context, paths)
        if _learn_how_it_is_built(context, kind, paths, commit):
            noticed[kind] = commit
            if len(paths) == 1:
                context.calibration.reached[paths[0]] = True
    spec = context.workspace.spec
    context.calibration.built, context.calibration.incremental = spec.built, spec.incremental
    return noticed


def _learn_how_it_is_built(context: StageContext, kind: str, paths: list[str], commit: str) -> bool:
    """Give the workspace's spec the cheapest way that shows the damage. False if none was seen to."""
    workspace, spec = context.workspace, context.workspace.spec
    rebuilt = replace(spec, built=(*spec.built, kind))
    on_top = replace(rebuilt, incremental=(*spec.incremental, kind))

    def tried_with(trial: StudySpec) -> NoticedBy | None:
        with contextlib.suppress(Failure):  # The last build must be a sound one.
            runner_for(context, context.request.commits[0])
        workspace.spec = trial
        return who_notices(context, commit, context.evaluation.score)

    if not context.config.setup:
        return bool(tried_with(spec))
    is_named = spec.is_setup_input(paths[0])
    if kind not in COMPILED and not is_named and tried_with(spec):
        return True
    by = tried_with(on_top)
    if by is NoticedBy.BENCHMARK and kind in COMPILED and not is_named and tried_with(spec):
        return True  # The benchmark builds them itself.
    workspace.spec = on_top if by else rebuilt
    return bool(by)


def _gates_notice(context: StageContext, commit: str) -> bool:
    """A slow gate that has not ended after some seconds gets the benefit of the doubt."""
    try:
        runner = GateRunner(runner_for(context, commit))
        for gate in sorted(context.request.gates, key=lambda gate: gate.phase == "after"):
            runner.run([gate], limit=SLOW_SECONDS if runner.suite_of(gate).is_slow else None)
    except Failure:
        return True
    return False


def _probe_notices(context: StageContext, commit: str) -> bool:
    probe = probes_of(context)[0]
    sound = output_of(context.twin, probe, 0)
    try:
        broken = output_of(runner_for(context, commit), probe, 0)
    except Failure:
        return True
    return any(differences(sound, broken, context.calibration.probe_varying))
