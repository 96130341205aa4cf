"""Small faults that are planted in the code, to see how many of them a probe notices."""

import ast
import contextlib
import itertools
import re
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import ProbeStrength
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.coverage import changed_lines
from prefect_evo.evaluation.gates import GateRunner
from prefect_evo.evaluation.line_tracer import Line, LineTracer
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.probe import FRESH_SEEDS, Output, differences, output_of, probes_of, timed_output
from prefect_evo.evaluation.suites import SLOW_SECONDS
from prefect_evo.evaluation.values import Probe, Revision, StageResult
from prefect_evo.outcome import Outcome
from prefect_evo.paths import is_source, is_test
from prefect_evo.scope import Scope, open_lines
from prefect_evo.text import listing, one_line
from prefect_evo.workspace.spec import is_manifest

FAULTS, _FEWEST_FAULTS, _SECONDS = 12, 4, 90
_MOST_FILES, _LONGEST_RUN = 300, 30
_SWAPS = {
    **{" == ": " != ", " != ": " == ", " === ": " !== ", " !== ": " === ", " is not ": " is "},
    **{" < ": " >= ", " > ": " <= ", " <= ": " > ", " >= ": " < ", " not in ": " in ", "if not ": "if "},
    **{" + ": " - ", " - ": " + ", " * ": " + ", " / ": " * ", " // ": " * ", " += ": " -= ", " % ": " + "},
    **{" and ": " or ", " or ": " and ", " && ": " || ", " || ": " && ", " << ": " >> ", " >> ": " << "},
    **{"True": "False", "False": "True", "true": "false", "false": "true", "min(": "max(", "max(": "min("},
    **{".lower()": ".upper()", ".toLowerCase()": ".toUpperCase()", ".strip(": ".lstrip("},
}
_SITE = re.compile(
    r"""(?P<comment>\#.*|^\s*//.*|(?<=[;{}]\s)//.*)|(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
    r"|(?P<number>(?<![\w.])\d{1,6}(?![\w.]))|"
    + "|".join(rf"\b{re.escape(old)}" if old[0].isalpha() else re.escape(old) for old in _SWAPS)
)
_NO_BEHAVIOUR = re.compile(
    r"""^\s*(import|from|use|package|assert|raise|throw|def|class|@|/?\*|__\w+__ =|"{3}|'{3})"""
    r"|\b(log(ger|ging)?|warn\w*|TYPE_CHECKING|__name__|require)\b"
)


@dataclass(frozen=True)
class Fault:
    path: str
    line: int
    text: str
    """The line with the fault."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {one_line(self.text, 160)}"


def plant_faults(context: StageContext) -> StageResult:
    """Test a probe that a model has just written, on the code that the benchmark runs, for up to 90 s."""
    faults, ran = _in_the_benchmarks_code(context)
    runs = itertools.product(probes_of(context), context.rng.sample(range(2**31), FRESH_SEEDS))
    sound = {run: timed_output(context.twin, *run) for run in runs}
    strength = strength_on(context, faults, sound, _SECONDS, ran)
    context.calibration.probe_strength = strength
    if strength.is_weak:
        context.warn(f"The probe is weak: it {strength}. It missed {listing(strength.missed, FAULTS)}")
    return StageResult()


def strength_on(
    context: StageContext,
    faults: Sequence[Fault],
    sound: Mapping[tuple[Probe, int], Output],
    seconds: float,
    ran: Container[Line] = (),
) -> ProbeStrength:
    """A missed fault counts only if it is known to run: it is in `ran`, or it breaks another command."""
    request, started = context.request, time.monotonic()
    # A fault may well be an endless loop.
    gates = sum(one.seconds for one in context.log.gates if one.seconds <= SLOW_SECONDS)
    usual = sum(one.seconds for one in sound.values()) + context.baseline.seconds + gates
    workspace, spec, caught, missed = context.workspace, context.workspace.spec, 0, list[str]()
    hasty = replace(
        spec, config=spec.config.model_copy(update={"timeout": min(spec.config.timeout, 3 + 3 * usual)})
    )
    for fault in faults:
        if time.monotonic() > started + seconds:
            break
        try:
            side = context.unrecorded(Revision(id="fault", commit=_commit_with(context, fault)), "faults")
        except Failure:  # It does not build.
            continue
        workspace.spec = hasty
        try:
            if _probes_notice(context, side, sound):
                caught += 1
            elif (fault.path, fault.line) in ran or _breaks_a_command(context, side):
                missed.append(str(fault))
        finally:
            workspace.spec = spec
    workspace.materialize(request.commits[-1], request.logs / "faults")
    return ProbeStrength(caught=caught, missed=missed)


def _probes_notice(
    context: StageContext, side: CommandRunner, sound: Mapping[tuple[Probe, int], Output]
) -> bool:
    varying = context.calibration.probe_varying
    try:
        return any(any(differences(old.lines, output_of(side, *run), varying)) for run, old in sound.items())
    except Failure:
        return True


def _breaks_a_command(context: StageContext, side: CommandRunner) -> bool:
    try:
        gates = GateRunner(side)
        gates.run(
            one for one in context.request.gates if one.phase == "before" and not gates.suite_of(one).is_slow
        )
        if _is_short(context):
            side.sample("check", context.baseline)
    except Failure as failure:
        return failure.outcome in (Outcome.GATE_FAILED, Outcome.BENCHMARK_FAILED)
    return False


def _is_short(context: StageContext) -> bool:
    return context.baseline.seconds <= _LONGEST_RUN and not context.config.is_metered


def in_the_change(context: StageContext, most: int) -> list[Fault]:
    """One fault each in some of the candidate's changed lines."""
    changed = changed_lines(context)
    lines = [faults for line, faults, _ in _sites(context, [*changed]) if line[1] in changed[line[0]]]
    return _one_each(context, lines, most)


def faults_in(path: str, line: int, text: str) -> Iterator[Fault]:
    """Each small change to a line: an operator swapped, or a number or a string altered."""
    for site in () if _NO_BEHAVIOUR.search(text) else _SITE.finditer(text):
        old = site[0]
        if site["comment"] or (site["text"] and len(old) > 40):
            continue
        new = f"{old[:-1]}X{old[-1]}" if site["text"] else _SWAPS.get(old) or str(int(old) + 1)
        yield Fault(path, line, text[: site.start()] + new + text[site.end() :])


def _in_the_benchmarks_code(context: StageContext) -> tuple[list[Fault], set[Line]]:
    """One fault each in some lines, and the lines that the benchmark is known to run. Those come first."""
    repo, commit = context.repo, context.request.commits[0]
    scope = Scope(repo, commit, context.config)
    paths = [
        path for path in scope.editable_files if is_source(path) and not (is_test(path) or is_manifest(path))
    ]
    tracer = LineTracer(dict.fromkeys(path for path in paths if path.endswith(".py")))
    if tracer.left and _is_short(context):
        tracer.trace(context.twin, context.config.benchmark, {})
    ran = tracer.ran
    named = b" ".join(repo.read(f"{commit}:{path}" for path in scope.named)).decode(errors="replace")
    words = set(re.findall(r"[\w-]+", " ".join([named, *context.config.commands])))
    likely = [path for path in paths if PurePosixPath(path).stem in words]
    paths = sorted({path for path, _ in ran}.intersection(paths)) or (likely or paths)[:_MOST_FILES]
    # Importing runs every table and constant, whether the benchmark uses it or not.
    used, unused, outside = ranks = list[list[Fault]](), list[list[Fault]](), list[list[Fault]]()
    for line, faults, is_in_function in _sites(context, paths):
        rank = used if line in ran else unused
        (rank if is_in_function else outside).append(faults)
    lines = list[list[Fault]]()
    for rank in ranks:
        lines += rank if len(lines) < _FEWEST_FAULTS else []
    return _one_each(context, lines, FAULTS), ran


def _sites(context: StageContext, paths: Sequence[str]) -> Iterator[tuple[Line, list[Fault], bool]]:
    """Each line that may change and can take a fault, with its faults, and whether it is in a function."""
    commit = context.request.commits[-1]
    for path, content in zip(paths, context.repo.read(f"{commit}:{path}" for path in paths), strict=True):
        in_functions, is_open = _function_lines(path, content), open_lines(content)
        for number, line in enumerate(content.splitlines(), 1):
            if not is_open[number - 1] or len(line) > 300:
                continue
            if faults := list(faults_in(path, number, line.decode(errors="surrogateescape"))):
                yield (path, number), faults, number in in_functions


def _one_each(context: StageContext, lines: Sequence[Sequence[Fault]], most: int) -> list[Fault]:
    return [context.rng.choice(faults) for faults in context.rng.sample(lines, min(len(lines), most))]


def _function_lines(path: str, content: bytes) -> set[int]:
    """In other languages than Python, all that are indented."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        if path.endswith(".py"):
            functions = (one for one in ast.walk(ast.parse(content)) if isinstance(one, ast.FunctionDef))
            bodies = (range(one.body[0].lineno, (one.end_lineno or 0) + 1) for one in functions)
            return {line for body in bodies for line in body}
    return {number for number, line in enumerate(content.splitlines(), 1) if line[:1].isspace()}


def _commit_with(context: StageContext, fault: Fault) -> str:
    repo, base = context.repo, context.request.commits[-1]
    lines = repo.read([f"{base}:{fault.path}"])[0].splitlines(keepends=True)
    old = lines[fault.line - 1]
    lines[fault.line - 1] = fault.text.encode(errors="surrogateescape") + old[len(old.rstrip(b"\r\n")) :]
    entry = repo.files(base)[fault.path], repo.blob(b"".join(lines))
    return repo.commit(repo.with_entries(base, {fault.path: entry}), base, "Plant a fault")
