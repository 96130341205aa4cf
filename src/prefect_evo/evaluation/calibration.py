"""The stage that measures a baseline against itself: its noise, its collisions, its bias and its pairing."""

import contextlib
import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from prefect_evo.config.goal import goal_objection
from prefect_evo.config.schema import Gate
from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.commands import CommandRunner, name_of
from prefect_evo.evaluation.flakes import MAY_BE_CHANCE
from prefect_evo.evaluation.gates import GateRunner
from prefect_evo.evaluation.pairs import PairRunner, choose_pairing
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import MOST_SEEDS, Plan, forecast
from prefect_evo.evaluation.purposes import HOLDOUT, OVERLAP, REFERENCE
from prefect_evo.evaluation.seeds import draw_seed
from prefect_evo.evaluation.task_sample import FEWEST_TASKS, is_sample, spread_by_tasks
from prefect_evo.evaluation.values import Pair, Sample, StageResult, gains_of
from prefect_evo.objective import WALL_TIME
from prefect_evo.outcome import Outcome
from prefect_evo.paths import is_source, named_files
from prefect_evo.process.threads import side_by_side
from prefect_evo.progress import progress
from prefect_evo.score_kind import kind_of
from prefect_evo.stats.gains import spread_of
from prefect_evo.text import listing

CALIBRATION_RUNS = 8
_TIMING_RUNS = 6
"""A timing's verdicts rest on their own pairs, so it needs fewer. These still tell a spike from the noise."""
EQUAL_RUNS = 3
"""This many equal scores in a row count as deterministic, until one differs."""
_FEWEST_RUNS = 4
"""For a noisy baseline, whatever `max_repeats` is: the fewer the pairs, the more rests on its spread."""
_SLOW_RUN = 12
_RUNS_WORTH_OF_TASKS = 4
"""A spread that comes from independent tasks is known about as well as one from this many times the runs."""
_OUTSIDE_PATH = re.compile(r"""(?<![\w.:/}])(?:~|\$\w+|\$\{\w+\})?(?:/[^\s/'"`;|&<>(),:]+)+""")
_MOST_FILES = 5000


def calibrate(context: StageContext) -> StageResult:
    """Repeat the benchmark and the held-out check, to learn how each must be measured."""
    calibration, revision, config = context.calibration, context.request.candidate, context.config
    log, gates = context.log, context.request.gates
    calibration.tests = {gate.name: gate.tests for gate in log.gates if gate.tests and not gate.problem}
    calibration.scoreless_gates = [gate.name for gate in gates if gate.name not in log.gate_scores]
    samples = [*context.evaluation.samples]
    calibration.benchmark = _after_first_run(context, samples[0])
    later = (draw_seed(context.log.rng, "baseline") for _ in range(MOST_SEEDS - 1))
    calibration.seeds = [samples[0].seed or 0, *later]
    model, samples = _repeated(context, "baseline", context.baseline, samples)
    model = _with_its_traits(context, model, samples)
    calibration.benchmark = _with_pairing(context, model, samples) if model.noisy else model
    calibration.metrics = dict(Sample.mean(samples).metrics)
    if context.machine.is_shared and config.noise != "deterministic" and not config.gpus:
        for gate in gates:
            if gate.phase == "before" and not GateRunner(context.candidate).suite_of(gate).is_slow:
                _try_gate_beside_itself(context, gate)
    score, held = Sample.mean(samples).score, None
    context.machine.remember(REFERENCE, revision, score)
    if config.holdout:
        calibration.holdout, runs = _repeated(context, HOLDOUT, Baseline(), [])
        held = Sample.mean(runs).score
        context.machine.remember(HOLDOUT, revision, held)
    for name, suite in calibration.suites.items():
        if suite.failing:
            old = listing(suite.failing, 10)
            context.warn(f"Tests of gate {name} fail on the baseline, so only new failures count: {old}.")
    if model.shape and model.shape.unread and not config.metric:
        lines = listing((f"`{line}`" for line in model.shape.unread), 3)
        context.warn(f"The benchmark prints results that pevo cannot read, and does not score: {lines}.")
    if not score:
        context.warn("The baseline scores exactly zero. See that the right figure is being read.")
    return StageResult(samples=samples, normalized_score=score, spread=model.spread, holdout=held)


def _after_first_run(context: StageContext, first: Sample) -> Baseline:
    """Note what kind of score it is and what it took, and say at once what that means for the search."""
    config = context.config
    if missing := [name for name in context.objective.secondary if name not in first.metrics]:
        fix = "print it, or correct tie_break or cost_metric."
        if first.metrics:
            fix += f" It gave {listing(first.metrics, 10)}."
        raise Failure(Outcome.NO_SCORE, f"the benchmark gave no figure named {listing(missing)}", fix=fix)
    if objection := goal_objection(config, config.metric or context.baseline.source.partition("METRIC ")[2]):
        raise objection
    model = context.baseline.but(
        kind=kind_of(vars(config), context.baseline.unit),
        seconds=context.log.measurements[-1].seconds,
        dollars=first.metrics.get(config.cost_metric or "", 0),
    )
    if said := forecast(config, model):
        progress.info(said)
    return model


def _with_its_traits(context: StageContext, model: Baseline, samples: list[Sample]) -> Baseline:
    """Whether it reports a curve, follows the seed, has independent tasks and can run some of them."""
    if all(one.curve[1:] for one in samples):
        model = model.but(curve_spread=spread_of([one.curve[-1][1] for one in samples]))
    if not model.measures_quality:
        return model
    if len(samples[0].tasks) >= FEWEST_TASKS:
        model = model.but(takes_subsets=_mentions(context, r"PEVO_TASKS|\.selected\("))
    if model.noisy and _follows_seed(context, model, samples):
        return model.but(seeded=True)
    if model.noisy and is_sample(context.config, model) and (spread := spread_by_tasks(samples)):
        return model.but(independent_tasks=True, spread=spread, runs=_RUNS_WORTH_OF_TASKS * len(samples))
    return model


def _mentions(context: StageContext, pattern: str) -> bool:
    """Whether the benchmark's command or the repository's code has this in it."""
    found = context.repo.text("grep", "-lIE", pattern, context.request.commits[0], check=False)
    return bool(re.search(pattern, context.config.benchmark)) or any(map(is_source, found.splitlines()))


def _follows_seed(context: StageContext, model: Baseline, samples: list[Sample]) -> bool:
    """Whether the first seed gives about the first score again, although other seeds do not."""
    if not _mentions(context, r"PEVO_SEED|prefect.evo.sdk"):
        return False
    again = context.candidate.sample("same-seed", model, seed=samples[0].seed)
    return abs(again.score - samples[0].score) < model.spread / 5


def _repeated(
    context: StageContext, purpose: str, model: Baseline, samples: list[Sample]
) -> tuple[Baseline, list[Sample]]:
    """The command's noise and costs, with the runs that give the baseline its score: one if it is exact."""
    config, name, plan = context.config, name_of(purpose), Plan.of(context.config, context.baseline)
    is_declared = config.noise == "noisy" or (config.noise == "auto" and config.metric == WALL_TIME)
    most = 1 if config.noise == "deterministic" else max(_FEWEST_RUNS, config.max_repeats or CALIBRATION_RUNS)
    if model.is_object and model.spread:  # Its best run did not repeat, so no other would.
        most = 1
    most_if_noisy = min(most, CALIBRATION_RUNS)
    if model.measures_speed:
        most_if_noisy = min(most, _FEWEST_RUNS if model.seconds > _SLOW_RUN else _TIMING_RUNS)
    if plan:
        most_if_noisy = min(most, 2 if purpose == HOLDOUT else plan.calibration_runs)
    seeds = dict(enumerate(context.calibration.seeds))
    if not samples:
        samples.append(context.candidate.sample(purpose, model, alone=most > 1))
    model = context.candidate.as_read(purpose, model)

    def is_noisy() -> bool:
        if model.is_object:
            return False
        return is_declared or not all(one.repeats(samples[0], model) for one in samples)

    def run_until(enough: int) -> None:
        while len(samples) < (most_if_noisy if is_noisy() else min(most, enough)):
            runner = _workspace_for(context, len(samples), is_noisy=is_noisy())
            samples.append(runner.sample(purpose, model, alone=True, seed=seeds.get(len(samples))))

    def scores_the_same(runner: CommandRunner, lane: int) -> bool:
        beside = runner.sample_once(lane, OVERLAP if purpose != HOLDOUT else purpose, model)
        return beside.repeats(samples[0], model)

    if most > 1:
        runner = _workspace_for(context, 1, is_noisy=is_declared)
        with _watching_files(context, name, (purpose == HOLDOUT and config.holdout) or config.benchmark):
            samples.append(runner.sample(purpose, model, alone=True, seed=seeds[1]))
    runs_apart = not context.machine.is_shared or config.lanes != 1 or name in context.calibration.exclusive
    if is_noisy() or runs_apart or plan or config.gpus or most < EQUAL_RUNS:
        run_until(EQUAL_RUNS)
    elif problem := _side_by_side_problem(context, scores_the_same):
        run_until(EQUAL_RUNS + 2)  # It may be noise that has only shown now.
        if not is_noisy():
            context.calibration.exclusive[name] = problem

    usages, scores = [one.usage for one in samples if one.usage], [one.score for one in samples]
    for figure in ("seconds", "cpu_seconds", "peak_bytes") if usages else ():
        model = model.but(**{figure: median(getattr(usage, figure) for usage in usages)})
    if not is_noisy():
        return model, samples[:1]
    model = model.found_noisy(scores)
    if len(scores) >= (_TIMING_RUNS if model.measures_speed else CALIBRATION_RUNS) and purpose != HOLDOUT:
        model = model.but(spread=spread_of(scores))
    return model, samples


def _workspace_for(context: StageContext, run: int, *, is_noisy: bool) -> CommandRunner:
    """The order is A B B A, so that drift is no bias. A sandbox measures exact scores in one workspace."""
    if run % 4 in (1, 2) and (is_noisy or context.machine.is_shared):
        return context.twin
    return context.candidate


def _with_pairing(context: StageContext, model: Baseline, samples: list[Sample]) -> Baseline:
    couples = enumerate(zip(samples[::2], samples[1::2], strict=False))
    in_turn = [Pair(*(couple[::-1] if number % 2 else couple)) for number, couple in couples]
    runner = PairRunner(context, model, [context.candidate, context.twin])
    model, together = choose_pairing(runner, samples)
    intervals = (gains_of(context.objective, pairs).bounds(0.98) for pairs in (in_turn, together) if pairs)
    return model.but(biased=any(low > 0 or high < 0 for low, high in intervals))


@contextlib.contextmanager
def _watching_files(context: StageContext, name: str, command: str) -> Iterator[None]:
    """Around a command's second run: note it as exclusive if it rewrites a file outside its workspace.

    Two copies of one baseline would write the same there, so running them side by side shows nothing.
    A file that only grows is a log.
    """
    before = _outside_files(context, command) if context.machine.is_shared else {}
    yield
    for path, old in before.items():
        with contextlib.suppress(OSError):
            new = path.stat()
            has_grown = new.st_size > old.st_size and new.st_ino == old.st_ino
            if new.st_ctime_ns != old.st_ctime_ns and not has_grown:
                context.calibration.exclusive.setdefault(name, f"rewrites {path}")


def _side_by_side_problem(context: StageContext, run: Callable[[CommandRunner, int], bool]) -> str | None:
    """Run a command in two workspaces at once, to find one that needs a fixed port or file.

    `run` gets a lane, and says if it gave the usual result.
    """

    def problem(runner: CommandRunner, lane: int) -> str | None:
        try:
            return None if run(runner, lane) else "gives another score beside a second copy"
        except Failure as failure:
            if failure.outcome not in MAY_BE_CHANCE:
                raise
            return "fails beside a second copy"

    first, second = context.candidate, context.twin
    with first.lane(alone=True) as lane:
        problems = side_by_side(partial(problem, first, lane), partial(problem, second, lane))
    return problems[0] or problems[1]


def _try_gate_beside_itself(context: StageContext, gate: Gate) -> None:
    """A gate that fails twice beside a copy of itself collides. One that fails once is flaky."""
    failures, recorded = list[Failure](), len(context.log.gates)

    def run(runner: CommandRunner, lane: int) -> bool:
        try:
            GateRunner(runner).run_in_lane(gate)
        except Failure as failure:
            failures.append(failure)
            raise
        return True

    with _watching_files(context, gate.title, gate.command):
        failed = _side_by_side_problem(context, run)
    if failed and (again := _side_by_side_problem(context, run)):
        context.calibration.exclusive[gate.title] = again
    elif failed:
        context.candidate.tally(gate.title).failures += failures
        context.candidate.note_flakes(gate.title)
    del context.log.gates[recorded:]


def _outside_files(context: StageContext, command: str) -> dict[Path, os.stat_result]:
    """The files in the temporary folder, and at or in the absolute paths that the command's scripts name.

    A fixed file anywhere else is missed.
    """
    repo, commit = context.repo, context.request.commits[0]
    scripts = repo.read(f"{commit}:{path}" for path in named_files(command, repo.files(commit)))
    text = "\n".join([command, *(script[:200_000].decode(errors="replace") for script in scripts)])
    named = {os.path.expandvars(re.sub("^~", "$HOME", path)) for path in _OUTSIDE_PATH.findall(text)[:200]}
    found = {}
    for place in map(Path, {tempfile.gettempdir(), *named}):
        if place.is_absolute() and place.parts[1:2] not in (("dev",), ("proc",), ("sys",)):
            with contextlib.suppress(OSError, ValueError):
                for path in itertools.islice(place.iterdir(), _MOST_FILES) if place.is_dir() else [place]:
                    with contextlib.suppress(OSError):
                        if path.is_file():
                            found[path] = path.stat()
    return found
