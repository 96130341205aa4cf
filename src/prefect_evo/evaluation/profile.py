"""The stage that profiles the benchmark. It decides nothing, and its failure costs only the profile."""

import sysconfig
import time
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.result_dir import MOST_EVIDENCE
from prefect_evo.evaluation.values import StageResult
from prefect_evo.objective import WALL_TIME
from prefect_evo.process.command import Finished
from prefect_evo.process.shell import inner_script
from prefect_evo.profiling.formats import Stack, read_profile
from prefect_evo.profiling.hot_spots import Profile, Sources, summarize
from prefect_evo.profiling.profilers import MISSING, Profiler, profilers_for
from prefect_evo.scope import Scope
from prefect_evo.text import one_line
from prefect_evo.workspace.environment import expand
from prefect_evo.workspace.files import remove

SECONDS, MOST_RUNS = 6, 20
"""A sampling profiler gets no new run after either."""
_FEW_RUNS, _LEAST_SHARE = 3, 1 / 4
"""After so many runs, this share of the samples that it wants will do."""
_LONGEST_SLOW_RUN, _QUICK = 600, 3
_AROUND = """
aside=$(mktemp -d) || exit
trap 'rm -rf "$aside"' EXIT
shell=$(command -v bash || command -v sh)
"""


def is_worth_profiling(config: StudyConfig, model: Baseline) -> bool:
    return bool(config.profile) or model.kind in ("speed", "memory")


def profile(context: StageContext) -> StageResult:
    """Use the study's own command, or else the first profiler that sees the editable code."""
    config, model, sources = context.config, context.baseline, _sources(context)
    if config.profile:
        own = Profiler("the profile command", "what was recorded", '"$shell" -c "$PEVO_PROFILED"')
        return StageResult(found=_record(context, own, config.profile, sources))
    problems, longest = [], min(config.timeout, _LONGEST_SLOW_RUN)
    for profiler in profilers_for(sources.editable, memory=model.kind == "memory"):
        if profiler.slowdown > 1 and model.seconds * profiler.slowdown > longest:
            problems.append(f"{profiler.name} would take too long")
            continue
        found = _record(context, profiler, config.benchmark, sources)
        # A stripped program has names of functions, and no files.
        unplaced = found.hot_spots and not found.weight and profiler.name == "Callgrind"
        if found.weight > profiler.enough / 20 or unplaced:
            return StageResult(found=found)
        problems.append(found.problem or f"{profiler.name} saw too little of the editable code")
    said = "; ".join(problems) or "pevo knows no profiler for this language"
    return StageResult(found=Profile(problem=said))


def glance(context: StageContext) -> StageResult:
    """The stage that profiles one run, with the first quick profiler that sees anything at all."""
    sources, found = _sources(context), Profile(problem="pevo knows no quick profiler for this language")
    quick = [one for one in profilers_for(sources.editable, memory=False) if one.slowdown <= _QUICK]
    if quick and quick[0].name == "py-spy":  # A few samples may miss a short case, and cProfile cannot.
        del quick[0]
    for profiler in quick:
        found = _record(context, replace(profiler, enough=0), context.config.benchmark, sources)
        if found.stacks:
            break
    return StageResult(found=found)


def _sources(context: StageContext) -> Sources:
    repo, commit = context.repo, context.request.candidate.commit
    scope = Scope(repo, commit or context.request.commits[0], context.config, context.request.gates)
    if commit:
        return Sources(scope.files, scope.editable_files, lambda path: repo.read([f"{commit}:{path}"])[0])
    tree = context.workspace.path
    present = [path for path in scope.editable_files if (tree / path).is_file()]
    return Sources(scope.files, present, lambda path: (tree / path).read_bytes())


def _record(context: StageContext, profiler: Profiler, command: str, sources: Sources) -> Profile:
    model, started, samples = context.baseline, time.monotonic(), list[tuple[Stack, float]]()
    imports = model.is_built_in or context.config.metric == WALL_TIME or model.kind == "memory"
    for runs in range(1, MOST_RUNS + 1):
        finished, written = _run(context, profiler, command)
        if finished.exit_code == MISSING:
            return Profile(problem=f"{profiler.name} cannot run here")
        if finished.problem:
            said = one_line(finished.output.rpartition("\n")[2], 200)
            return Profile(problem=f"under {profiler.name}, the run {finished.problem}: {said}".rstrip(": "))
        printed = [bytes(finished.stdout.tail)] if context.config.profile else []
        try:
            samples += [one for content in written or printed for one in read_profile(content)]
        except ValueError as error:
            return Profile(problem=f"what {profiler.name} wrote cannot be read: {one_line(str(error))}")
        found = summarize(samples, sources, profiler.name, profiler.measure, imports=imports)
        enough = profiler.enough if runs < _FEW_RUNS else _LEAST_SHARE * profiler.enough
        if not 0 < found.weight < enough or time.monotonic() - started > SECONDS:
            break
    if context.config.profile and not found.hot_spots:
        return Profile(problem=f"{profiler.name} wrote no folded stacks or speedscope to $PEVO_PROFILE")
    return found


def _run(context: StageContext, profiler: Profiler, command: str) -> tuple[Finished, list[bytes]]:
    side, model = context.candidate, context.baseline
    folder = side.workspace.scratch / "results"
    hook = (files("prefect_evo.process") / profiler.hook).read_text() if profiler.hook else ""
    variables = {
        "PEVO_PROFILE": str(folder / "profile"),
        "PEVO_PROFILED": inner_script(expand(command)),
        "PEVO_PROFILER": hook,
        "PEVO_PY_SPY": str(Path(sysconfig.get_path("scripts"), "py-spy")),
        "PEVO_RATE": str(round(min(1000, max(10, 5000 / (model.seconds or 1))))),
    }
    with side.workspace.lane(1, alone=True) as lane:
        job = side.prepare(lane, "profile", model, variables).job
        log = job.log.with_name("profile.log")
        finished = side.workspace.run(_AROUND + profiler.script, log, env=job.env, watched=False)
    written = (one for one in folder.glob("profile*") if one.is_file() and not one.is_symlink())
    contents = [one.read_bytes() for one in written if 0 < one.stat().st_size <= MOST_EVIDENCE]
    remove(folder)
    side.require_untouched("the profiled run")
    return finished, contents
