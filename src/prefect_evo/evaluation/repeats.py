"""Tracing a benchmark's calls, to see whether it repeats its input and whether the code remembers results."""

from collections import defaultdict
from collections.abc import Mapping

from pydantic import BaseModel, TypeAdapter, ValidationError

from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.tracing import traced
from prefect_evo.scope import Scope
from prefect_evo.text import count

_LONGEST_RUN = 30
"""A longer benchmark is not run again to be traced."""
_REPEATED_SHARE = 1 / 3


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
    if not is_about_speed(context) or context.baseline.seconds > _LONGEST_RUN or context.config.is_metered:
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


def newly_cached(context: StageContext) -> list[str] | None:
    """The functions that do less on an input that they have seen, and did not before. None if not known."""
    if not context.calibration.repeats:
        return None if context.calibration.repeats is None else []
    scope = Scope(context.repo, context.request.commits[-1], context.config)
    ours, theirs = (_trace(context, side, scope) for side in (context.candidate, context.parent))
    if not (ours and theirs):
        return None
    if names := _newly_cached(theirs.functions, ours):
        return names
    return [] if ours.whole or any(one.compared for one in ours.functions.values()) else None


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


def is_about_speed(context: StageContext) -> bool:
    model = context.baseline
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
