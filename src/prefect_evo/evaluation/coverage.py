"""The stage that lists a win's changed lines which no gate or probe ran.

Python's tracer is loaded through PYTHONPATH, so it misses a Python that is started with -S, -I or -E, or by a
tool that clears that variable.
"""

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from prefect_evo.evaluation.coverage_reports import by_file
from prefect_evo.evaluation.gates import GateRunner
from prefect_evo.evaluation.line_tracer import Line, LineTracer, Statements
from prefect_evo.evaluation.pipeline import StageContext, stages_of
from prefect_evo.evaluation.probe import probes_of
from prefect_evo.evaluation.values import Coverage, StageResult
from prefect_evo.findings import Finding, State
from prefect_evo.paths import is_source, is_test
from prefect_evo.repo.git import ABSENT
from prefect_evo.text import listing


def coverage(context: StageContext) -> StageResult:
    """Most of it is known from the gates' own runs. While lines are left, what was not traced runs again."""
    changed = changed_lines(context)
    if not changed:
        return StageResult()
    tracer = _tracer(context)
    for gate in context.request.gates:
        if tracer.is_done or gate.command in tracer.commands:
            continue
        if not (command := GateRunner(context.candidate).affordable(gate)):
            return StageResult(findings=[_unknown(context, [*changed])])
        tracer.trace(context.candidate, command, {})
    for probe in probes_of(context):
        if not tracer.is_done:
            tracer.trace(context.candidate, probe.command, probe.variables(0))
    known = by_file(tracer.hits, list(context.repo.files(context.request.commits[1])) if tracer.hits else [])
    left = tracer.left
    traced = [path for path in tracer.statements if tracer.has_seen_all or path not in left]
    for path in traced:
        known[path] = {line: False for statement in left.get(path) or () for line in statement}
    unrun = [(path, line) for path in changed for line in changed[path] if not known[path].get(line, True)]
    unknown = [path for path in changed if not known[path] and path not in traced]
    found = Coverage(list(_ranges(unrun)), unknown)
    findings = [_unknown(context, unknown)] if unknown else []
    if unrun:
        said = f"no gate or probe ran the changed lines {listing(found.unrun, 8)}"
        findings.append(context.finding("coverage", State.NOTE, said))
    passed = context.finding("coverage", State.PASSED, "a gate or a probe ran every changed line")
    return StageResult(findings=findings or [passed], found=found)


def tracer_for_gates(context: StageContext) -> LineTracer | None:
    """None on a sandbox, which can take up a dead run's job again only if that was sent no files."""
    if not context.machine.is_shared or "coverage" not in stages_of(context.request):
        return None
    return _tracer(context)


def _tracer(context: StageContext) -> LineTracer:
    def make() -> LineTracer:
        changed, commit = changed_lines(context), context.request.commits[1]
        python = [path for path in changed if path.endswith(".py")]
        wanted: Statements = {}
        for path, source in zip(
            python, context.repo.read(f"{commit}:{path}" for path in python), strict=True
        ):
            if found := _statements(source):
                lines = set(changed[path])
                wanted[path] = [statement for statement in found if lines.intersection(statement)]
        return LineTracer(wanted, needs_reports=len(wanted) < len(changed))

    return context.once("line tracer", make)


def _unknown(context: StageContext, paths: list[str]) -> Finding:
    said = f"it is not known which changed lines of {listing(paths, 3)} the gates ran"
    return replace(context.finding("coverage", State.NOT_RUN, said), unset=True)


def _statements(source: bytes) -> list[list[int]]:
    """The lines of each Python statement that does something. A line that has two belongs to the inner."""
    spans = {line: span for span in _spans(source) for line in span}
    lines = defaultdict[range, list[int]](list)
    for line, span in spans.items():
        lines[span].append(line)
    return list(lines.values())


def _spans(source: bytes) -> Iterator[range]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Constant()) | ast.Global() | ast.Nonlocal() | ast.Try() | ast.Pass():
                continue
            case ast.AnnAssign(value=None) | ast.While(ast.Constant()):
                continue
            case ast.stmt() | ast.ExceptHandler():
                inner = getattr(node, "body", None) or [one.pattern for one in getattr(node, "cases", ())]
                last = inner[0].lineno - 1 if inner else node.end_lineno or 0
                yield range(node.lineno, max(last, node.lineno) + 1)


def changed_lines(context: StageContext) -> dict[str, list[int]]:
    """Those of the candidate's sources, other than tests."""

    def find() -> dict[str, list[int]]:
        repo, (parent, commit), changed = context.repo, context.request.commits, {}
        for change in repo.changes(parent, commit):
            if change.new_mode == ABSENT or is_test(change.path) or not is_source(change.path):
                continue
            if lines := repo.changed_lines(parent, commit, change.path):
                changed[change.path] = lines
        return changed

    return context.once("changed lines", find)


def _ranges(lines: Iterable[Line]) -> Iterator[str]:
    for (path, _), run in itertools.groupby(enumerate(lines), lambda one: (one[1][0], one[1][1] - one[0])):
        first, *rest = (line for _, (_, line) in run)
        yield f"{path}:{first}" + (f"-{rest[-1]}" if rest else "")
