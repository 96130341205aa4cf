"""The stage that lists a win's changed lines which no gate or probe ran."""

import ast
import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from xml.etree import ElementTree

from pydantic import TypeAdapter, ValidationError

from prefect_evo.evaluation.gates import GateRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.probe import probes_of
from prefect_evo.evaluation.result_dir import MOST_EVIDENCE
from prefect_evo.evaluation.tracing import Traced, traced
from prefect_evo.evaluation.values import Coverage, StageResult
from prefect_evo.findings import Finding, State
from prefect_evo.paths import is_source, is_test
from prefect_evo.repo.git import ABSENT, Repo
from prefect_evo.text import decoded, listing

_MOST_REPORTS = 50
_RAN = TypeAdapter(list[list[tuple[str, int]]])
Line = tuple[str, int]
Hit = tuple[str, int, bool]
"""A file as the report names it, a line of code in it, and whether that ran."""
_GO_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ [1-9]\d* (\d+)\s*$", re.MULTILINE)
_LONGEST_BLOCK = 10_000


def coverage(context: StageContext) -> StageResult:
    """Run the gates and the probes once more, traced, and read the coverage reports that they write."""
    repo, (parent, commit) = context.repo, context.request.commits
    changed = changed_lines(repo, parent, commit)
    if not changed:
        return StageResult()
    gates = [GateRunner(context.candidate).affordable(gate) for gate in context.request.gates]
    if None in gates:
        return StageResult(findings=[_unknown(context, [*changed])])
    python = [path for path in changed if path.endswith(".py")]
    commands = [(command, dict[str, str]()) for command in gates if command]
    commands += [(probe.command, probe.variables(0)) for probe in probes_of(context)]
    ran: set[Line] | None = set()
    hits = list[Hit]()
    for command, variables in commands:
        found = traced(context.candidate, command, python, **variables)
        ran = None if ran is None or not found else ran | lines_run(found)
        hits += _reported(context, found.written) if found else []
    known = _from_reports(hits, list(repo.files(commit)))
    if ran:  # Otherwise the code may have run in a way that the tracer does not see.
        for path, source in zip(python, repo.read(f"{commit}:{path}" for path in python), strict=True):
            for lines in statements(source):
                known[path] |= dict.fromkeys(lines, any((path, line) in ran for line in lines))
    unrun = [(path, line) for path in changed for line in changed[path] if not known[path].get(line, True)]
    found_in = Coverage(list(_ranges(unrun)), [path for path in changed if not known[path]])
    findings = [_unknown(context, found_in.unknown)] if found_in.unknown else []
    if unrun:
        said = f"no gate or probe ran the changed lines {listing(found_in.unrun, 8)}"
        findings.append(context.finding("coverage", State.NOTE, said))
    passed = context.finding("coverage", State.PASSED, "a gate or a probe ran every changed line")
    return StageResult(findings=findings or [passed], found=found_in)


def _unknown(context: StageContext, paths: list[str]) -> Finding:
    said = f"it is not known which changed lines of {listing(paths, 3)} the gates ran"
    return replace(context.finding("coverage", State.NOT_RUN, said), unset=True)


def lines_run(found: Traced) -> set[Line]:
    """The lines in the tracer's reports, and one of no file if any process loaded the workspace's code."""
    with contextlib.suppress(ValidationError):
        return {line for report in _RAN.validate_python(found.reports) for line in (("", 0), *report)}
    return set()


def statements(source: bytes) -> Iterator[range]:
    """The lines of each Python statement that does something, less those of the statements inside it."""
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


def changed_lines(repo: Repo, parent: str, commit: str) -> dict[str, list[int]]:
    changed = {}
    for change in repo.changes(parent, commit):
        if change.new_mode == ABSENT or is_test(change.path) or not is_source(change.path):
            continue
        if lines := repo.changed_lines(parent, commit, change.path):
            changed[change.path] = lines
    return changed


def _reported(context: StageContext, names: Sequence[str]) -> list[Hit]:
    workspace = context.candidate.workspace
    paths = [workspace.path / name for name in workspace.fetch([*names[:_MOST_REPORTS]])] if names else []
    readable = (path for path in paths if path.is_file() and path.stat().st_size <= MOST_EVIDENCE)
    return [hit for path in readable for hit in hits_in(path.read_bytes())]


def _from_reports(hits: Sequence[Hit], files: list[str]) -> defaultdict[str, dict[int, bool]]:
    paths = {name: path_named(name, files) for name in {name for name, _, _ in hits}}
    known = defaultdict[str, dict[int, bool]](dict)
    for name, line, ran in hits:
        if path := paths[name]:
            known[path][line] = ran or known[path].get(line, False)
    return known


def _ranges(lines: Iterable[Line]) -> Iterator[str]:
    for (path, _), run in itertools.groupby(enumerate(lines), lambda one: (one[1][0], one[1][1] - one[0])):
        first, *rest = (line for _, (_, line) in run)
        yield f"{path}:{first}" + (f"-{rest[-1]}" if rest else "")


def hits_in(report: bytes) -> list[Hit]:
    """Read LCOV, Cobertura or Go's cover profile. Nothing for a file of another kind."""
    text = decoded(report).lstrip()
    reader = _go if text.startswith("mode:") else _cobertura if text.startswith("<") else _lcov
    with contextlib.suppress(ValueError, KeyError, ElementTree.ParseError):
        return [(name.replace("\\", "/"), line, ran) for name, line, ran in reader(text)]
    return []


def _lcov(text: str) -> Iterator[Hit]:
    name = ""
    for line in text.splitlines():
        kind, _, rest = line.strip().partition(":")
        if kind == "SF":
            name = rest
        elif kind == "DA" and name:
            number, hits, *_ = rest.split(",")
            yield name, int(number), float(hits) > 0


def _cobertura(text: str) -> Iterator[Hit]:
    for unit in ElementTree.fromstring(text).iter("class"):
        for line in unit.iter("line"):
            yield unit.attrib["filename"], int(line.attrib["number"]), float(line.attrib["hits"]) > 0


def _go(text: str) -> Iterator[Hit]:
    for name, first, last, hits in _GO_BLOCK.findall(text):
        for number in range(int(first), int(last) + 1)[:_LONGEST_BLOCK]:
            yield name, number, int(hits) > 0


def path_named(name: str, paths: list[str]) -> str | None:
    """The one of the repository's paths that a report means. It may add a prefix, or leave one out."""
    name = f"/{name.removeprefix('./').lstrip('/')}"
    if whole := [path for path in paths if name.endswith(f"/{path}")]:
        return max(whole, key=len)
    longer = [path for path in paths if f"/{path}".endswith(name)]
    return longer[0] if len(longer) == 1 else None
