"""Small faults that are planted in the code, to see how many of them a probe notices."""

import ast
import contextlib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import ProbeStrength
from prefect_evo.evaluation.coverage import lines_run
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.probe import FRESH_SEEDS, differences, output_of, probes_of
from prefect_evo.evaluation.tracing import traced
from prefect_evo.evaluation.values import Revision, StageResult
from prefect_evo.outcome import Outcome
from prefect_evo.paths import is_source
from prefect_evo.scope import Scope, is_test, open_lines
from prefect_evo.text import one_line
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
    """Count the faults that the probes notice, in the code that the benchmark runs. It takes up to 90 s."""
    request, probes = context.request, probes_of(context)
    faults, seeds = _choose(context), context.rng.sample(range(2**31), FRESH_SEEDS)
    started = time.monotonic()
    sound = {(one, seed): output_of(context.twin, one, seed) for one in probes for seed in seeds}
    # A fault may well be an endless loop.
    limit = min(context.config.timeout, 3 + 3 * (time.monotonic() - started))
    workspace, spec, caught, missed = context.workspace, context.workspace.spec, 0, list[str]()
    for fault in faults:
        if time.monotonic() > started + _SECONDS and caught + len(missed) >= _FEWEST_FAULTS:
            break
        revision = Revision(id="fault", commit=_commit_with(context, fault))
        try:
            side = context.unrecorded(revision, "faults")
            workspace.spec = replace(spec, config=spec.config.model_copy(update={"timeout": limit}))
            noticed = any(
                any(differences(old, output_of(side, *run), context.calibration.probe_varying))
                for run, old in sound.items()
            )
        except Failure as failure:
            if failure.outcome is Outcome.SETUP_FAILED:
                continue
            noticed = True
        finally:
            workspace.spec = spec
        if noticed:
            caught += 1
        else:
            missed.append(str(fault))
    workspace.materialize(request.commits[0], request.logs / "faults")
    context.calibration.probe_strength = ProbeStrength(caught=caught, missed=missed)
    return StageResult()


def faults_in(path: str, line: int, text: str) -> Iterator[Fault]:
    """Each small change to a line: an operator swapped, or a number or a string altered."""
    for site in () if _NO_BEHAVIOUR.search(text) else _SITE.finditer(text):
        old = site[0]
        if site["comment"] or (site["text"] and len(old) > 40):
            continue
        new = f"{old[:-1]}X{old[-1]}" if site["text"] else _SWAPS.get(old) or str(int(old) + 1)
        yield Fault(path, line, text[: site.start()] + new + text[site.end() :])


def _choose(context: StageContext) -> list[Fault]:
    """One fault each in some lines. Those that the benchmark is known to run come first."""
    repo, commit = context.repo, context.request.commits[0]
    editable = Scope(repo, commit, context.config).editable_files
    paths = [path for path in editable if is_source(path) and not (is_test(path) or is_manifest(path))]
    python = [path for path in paths if path.endswith(".py")]
    is_short = context.baseline.seconds <= _LONGEST_RUN and not context.config.is_metered
    found = traced(context.twin, context.config.benchmark, "lines", python) if python and is_short else None
    ran = {line for line in (lines_run(found) if found else ()) if line[0]}
    paths = sorted({path for path, _ in ran}.intersection(paths)) or paths[:_MOST_FILES]
    # Importing runs every table and constant, whether the benchmark uses it or not.
    used, unused, outside = ranks = list[list[Fault]](), list[list[Fault]](), list[list[Fault]]()
    for path, content in zip(paths, repo.read(f"{commit}:{path}" for path in paths), strict=True):
        in_functions, is_open = _function_lines(path, content), open_lines(content)
        for number, line in enumerate(content.splitlines(), 1):
            if not is_open[number - 1] or len(line) > 300:
                continue
            if faults := list(faults_in(path, number, line.decode(errors="surrogateescape"))):
                rank = used if (path, number) in ran else unused
                (rank if number in in_functions else outside).append(faults)
    lines = list[list[Fault]]()
    for rank in ranks:
        lines += rank if len(lines) < _FEWEST_FAULTS else []
    return [context.rng.choice(faults) for faults in context.rng.sample(lines, min(len(lines), FAULTS))]


def _function_lines(path: str, content: bytes) -> set[int]:
    """In other languages than Python, all that are indented."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        if path.endswith(".py"):
            functions = (one for one in ast.walk(ast.parse(content)) if isinstance(one, ast.FunctionDef))
            bodies = (range(one.body[0].lineno, (one.end_lineno or 0) + 1) for one in functions)
            return {line for body in bodies for line in body}
    return {number for number, line in enumerate(content.splitlines(), 1) if line[:1].isspace()}


def _commit_with(context: StageContext, fault: Fault) -> str:
    repo, base = context.repo, context.request.commits[0]
    lines = repo.read([f"{base}:{fault.path}"])[0].splitlines(keepends=True)
    old = lines[fault.line - 1]
    lines[fault.line - 1] = fault.text.encode(errors="surrogateescape") + old[len(old.rstrip(b"\r\n")) :]
    entry = repo.files(base)[fault.path], repo.blob(b"".join(lines))
    return repo.commit(repo.with_entries(base, {fault.path: entry}), base, "Plant a fault")
