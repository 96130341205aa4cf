"""Whether an object is valid only by its evaluator's tolerance. It is scored again with a tighter one.

The defaults of functions such as `allclose` cannot be tightened, so a gain that is smaller than those only
gets a note.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from prefect_evo.errors import Failure
from prefect_evo.evaluation.breaking import runner_for
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.values import Sample
from prefect_evo.findings import TOLERANCE, Finding, State
from prefect_evo.outcome import Outcome
from prefect_evo.paths import is_source, is_test
from prefect_evo.scope import Scope
from prefect_evo.score_kind import success_goal
from prefect_evo.text import listing, roughly

_TIGHTER = 100
"""A tolerance is divided by this. A gain of under this many tolerances may be nothing else."""
_SMALLEST, _LARGEST = 1e-11, 1e-3
_LOST = 1e-3
"""A score that moves by less was not refused: such a number may also keep a divisor from zero."""
_MOST_FILES = 200
_NUMBER = re.compile(rb"(?<![\w.])(\d(\.\d*)?[eE]-\d{1,2}|0\.00\d+)(?![\w.])")
_CHECKING = re.compile(rb"(?i)tol|eps|slack|margin|[<>]")
_NEARLY = re.compile(rb"isclose|allclose|approx")


def check(context: StageContext) -> Iterator[Finding]:
    if not context.baseline.is_object or context.evaluation.outcome is not Outcome.BETTER:
        return
    sources, run = _evaluator(context), context.evaluation.samples[0]
    start = (context.request.kept or context.parent_revision).score or 0
    gain = context.objective.gain(run.score, start) / max(abs(start), 1)
    tolerances = {path: found for path, source in sources.items() if (found := _tolerances(source))}
    if not tolerances:
        loose = [path for path, source in sources.items() if _NEARLY.search(source)]
        if loose and 0 < gain < 1e-5:
            said = f"its gain is so small that it may come from the tolerance of {listing(loose, 3)}"
            yield context.finding(TOLERANCE, State.NOTE, said)
        return
    largest = max(max(found) for found in tolerances.values())
    tolerance = f"the tolerance of {roughly(largest, '')} in {listing(tolerances, 3)}"
    if _survives(context, run, {path: _tightened(sources[path]) for path in tolerances}):
        yield Finding(TOLERANCE, State.PASSED, f"it does not need {tolerance}")
    elif gain <= _TIGHTER * largest:
        said = f"its gain may come only from {tolerance}: with one {_TIGHTER} times tighter, it is refused"
        yield Finding(TOLERANCE, State.HELD, said, subject=TOLERANCE)
    else:
        said = f"the last digits of its score rest on {tolerance}: with one {_TIGHTER} times tighter, "
        yield Finding(TOLERANCE, State.NOTE, f"{said}it is refused")


def _evaluator(context: StageContext) -> dict[str, bytes]:
    """The code that agents may not change, and that the benchmark may run."""
    repo, (parent, commit) = context.repo, context.request.commits
    scope = Scope(repo, context.request.base or parent, context.config)
    fixed = (path for path in scope.visible(scope.files) if is_source(path) and scope.refusal(path))
    own = [path for path in fixed if path in scope.named or not (is_test(path) or scope.is_foreign(path))]
    paths = sorted(own, key=lambda path: path not in scope.named)[:_MOST_FILES]
    return dict(zip(paths, repo.read(f"{commit}:{path}" for path in paths), strict=True))


def _tolerances(source: bytes) -> list[float]:
    lines = filter(_CHECKING.search, source.splitlines())
    numbers = (float(found[0]) for line in lines for found in _NUMBER.finditer(line))
    return [number for number in numbers if _SMALLEST <= number <= _LARGEST]


def _tightened(source: bytes) -> bytes:
    def tighter(found: re.Match[bytes]) -> bytes:
        number = float(found[0])
        return b"%g" % (number / _TIGHTER) if _SMALLEST <= number <= _LARGEST else found[0]

    lines = source.splitlines(keepends=True)
    return b"".join(_NUMBER.sub(tighter, line) if _CHECKING.search(line) else line for line in lines)


def _survives(context: StageContext, run: Sample, files: dict[str, bytes]) -> bool:
    """Whether the same run scores the same, and is as valid, with these files in the evaluator's place."""
    repo, commit = context.repo, context.request.commits[1]
    modes = repo.files(commit)
    entries = {path: (modes[path], repo.blob(content)) for path, content in files.items()}
    strict = repo.commit(repo.with_entries(commit, entries), commit, "Tighten the tolerance")
    try:
        again = replace(runner_for(context, strict), seed=run.seed).sample("check", context.baseline)
    except Failure as failure:
        if failure.outcome is Outcome.INFRASTRUCTURE:
            raise
        return False
    finally:
        context.workspace.materialize(commit, context.request.logs)
    is_as_valid = all(
        again.metrics.get(name) == one for name, one in run.metrics.items() if success_goal(name)
    )
    return is_as_valid and context.objective.gain(run.score, again.score) <= _LOST * abs(run.score)
