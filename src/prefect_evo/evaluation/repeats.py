"""Gains that come from a benchmark repeating its input, as those of a cache of results do."""

import re
from collections import defaultdict
from collections.abc import Mapping

from pydantic import BaseModel, TypeAdapter, ValidationError

from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.tracing import traced
from prefect_evo.scope import Scope, files_with_more
from prefect_evo.text import count, listing

_LONGEST_RUN = 30
"""A longer benchmark is not run again to be traced."""
_REPEATED_SHARE = 1 / 3
_CACHE = re.compile(rb"(?i)cache|memo(?!ry|ve|ut)|\bWeakMap\b|\bsync\.Map\b|\bnew Map\(")


class _Calls(BaseModel):
    """What the tracer counted for one function that the benchmark calls."""

    calls: int = 0
    repeats: int = 0
    unknown: int = 0
    """The calls whose arguments could not be told apart."""
    compared: int = 0
    reused: int = 0
    """Of the inputs whose first two calls were compared, those on which the second did less."""
    seconds: tuple[float, float] = (0, 0)
    """In first calls, and in repeats."""

    def __add__(self, other: "_Calls") -> "_Calls":
        counts = {name: value + getattr(other, name) for name, value in self if name != "seconds"}
        return _Calls(**counts, seconds=tuple(map(sum, zip(self.seconds, other.seconds, strict=True))))

    @property
    def is_repeated(self) -> bool:
        return self.repeats >= _REPEATED_SHARE * self.calls > 0

    @property
    def keeps_results(self) -> bool:
        return 2 * self.reused > self.compared


class _Report(BaseModel):
    functions: dict[str, _Calls]
    whole: bool


def learn_repeats(context: StageContext, scope: Scope) -> None:
    """Find out whether the baseline's benchmark calls the code with the same input again."""
    calibration = context.calibration
    if (
        not _is_about_speed(context)
        or calibration.benchmark.seconds > _LONGEST_RUN
        or context.config.is_metered
    ):
        return
    if not (report := _trace(context, context.candidate, scope)):
        return
    total = sum(report.functions.values(), _Calls())
    repeated = {name: one for name, one in report.functions.items() if one.is_repeated}
    if repeated:
        name = max(repeated, key=lambda name: repeated[name].seconds[1])
        calls, inputs = repeated[name].calls, repeated[name].calls - repeated[name].repeats
        calibration.repeats = f"it calls {name} {calls} times with {count(inputs, 'input')}"
    elif report.whole and not total.unknown:
        calibration.repeats = ""


def repeats_warning(repeats: str | None) -> list[str]:
    if not repeats:
        return []
    return [
        f"The benchmark repeats its input: {repeats}. A cache of results would look like a gain. "
        "To mend it, give each call an input of its own, or time one pass and leave the repeating to pevo."
    ]


def gain_from_repeats(context: StageContext) -> list[str]:
    """The caveat of a win that does less on an input that it has seen, where its parent did not."""
    request = context.request
    if context.calibration.repeats == "" or not _is_about_speed(context) or len(request.commits) < 2:
        return []
    if context.calibration.repeats:
        scope = Scope(request.spec.repo, request.commits[-1], context.config)
        ours, theirs = (_trace(context, side, scope) for side in (context.candidate, context.parent))
        if theirs and ours and (names := _newly_cached(theirs.functions, ours)):
            return [
                f"its gain comes from a cache and the benchmark's repeated input: {listing(names, 3)} "
                "now does less on an input that it has seen, and a first call may be no faster"
            ]
        if ours and theirs and (ours.whole or any(one.compared for one in ours.functions.values())):
            return []
    paths = files_with_more(request.spec.repo, request.commits[0], request.commits[1], _CACHE)
    said = f"it adds what looks like a cache, in {listing(paths, 3)}"
    return [f"{said}: if the benchmark repeats its input, a first call may be no faster"] * bool(paths)


def _newly_cached(theirs: Mapping[str, _Calls], ours: _Report) -> list[str]:
    """A cache that is written in C hides the repeats from the tracer, and may rename the function."""
    renamed = sum((one for name, one in ours.functions.items() if name not in theirs), _Calls())
    names = []
    for name, old in theirs.items():
        new = ours.functions.get(name, renamed)
        vanished = ours.whole and new.calls and not (new.repeats or new.unknown)
        if old.is_repeated and not old.keeps_results and (vanished or new.keeps_results):
            names.append(name)
    return names


def _is_about_speed(context: StageContext) -> bool:
    model = context.calibration.benchmark
    return model.measures_speed or (model.noisy and not model.unit and not context.objective.maximize)


def _trace(context: StageContext, side: CommandRunner, scope: Scope) -> _Report | None:
    paths = [path for path in scope.editable_files if path.endswith(".py")]
    found = traced(side, context.config.benchmark, "calls", paths) if paths else None
    try:
        reports = TypeAdapter(list[_Report]).validate_python(found.reports if found else [])
    except ValidationError:
        return None
    functions = defaultdict[str, _Calls](_Calls)
    for name, calls in (entry for report in reports for entry in report.functions.items()):
        functions[name] += calls
    return _Report(functions=functions, whole=all(one.whole for one in reports)) if reports else None
