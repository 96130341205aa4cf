"""From the cases in a benchmark tool's report to one score."""

import contextlib
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean, median

from prefect_evo.hooks.secrets import mask, mask_json
from prefect_evo.scores.figures import number, shown_line
from prefect_evo.scores.reading import RESULT_FILE, Case, NoScore, Output, Reading, ScoreFormat
from prefect_evo.scores.text import name_pattern
from prefect_evo.text import listing, one_line, plain
from prefect_evo.units import convert, goal_of, is_speed, is_time

_LONGEST_ROW = 400
_LIKE_A_RESULT = re.compile(
    r"(?P<label>[^\d]*[^\W\d_]{2}.*?)[\s:=|│]\d[\d,.]* ?(?:[pnu\u00b5\u03bcm]s|ops?/s(?:ec)?|s/(?:op|iter))\b"
)
_ASIDE = re.compile(
    r"^\W*(?:time|thrpt|change|range|mean|median|std\w*|min|max|avg|\w*iteration|result|duration|timer"
    r"|benchmarking|warm\w*|workload\w*|overhead\w*|confidence|done|built|finished|compiled|ci)\b"
    r"|^\W*(?:the|there|try)\b|[\u2713\u221a\u276f\u00d7]|\(\W*min|\d ?[pnu\u00b5\u03bcm]?s\b",
    re.IGNORECASE,
)
"""The words with which tools report their progress, and more figures of a case that was read."""


@dataclass(frozen=True)
class Report:
    """The cases that score formats found in one run's output, each name once."""

    source: str
    cases: list[Case]
    repeats: int
    """The most times that one name was reported."""
    cut_off: bool
    """Whether earlier cases may have been lost with the start of the output."""
    unread: tuple[str, ...] = ()
    """The lines that look like the results of some other tool."""

    def score(self, name: str | None) -> Reading | None:
        """The score of all cases, or the one with this name: a case, a figure of each case, or both."""
        if name is None:
            return self._of_all(self.cases)
        if chosen := _choose(self.cases, name, exactly=True):
            return self._reading(f"the case {chosen.name} of ", self.cases, [chosen])
        if column := _column(self.cases, name):
            summed = not is_speed(column[0].unit)
            return self._of_all(column, f"{name} of ", summed=summed)
        if chosen := _choose(self.cases, name):
            return self._reading(f"the case {chosen.name} of ", self.cases, [chosen])
        case, _, figure = name.rpartition(" ")
        if case and (column := _column(self.cases, figure)) and (chosen := _choose(column, case)):
            return self._reading(f"{figure} of the case {chosen.name} of ", column, [chosen])
        return None

    def no_such_case(self, name: str | None) -> NoScore:
        return NoScore(
            f"{self.source} have no case named {name!r}; choose one of "
            f"{listing(case.name for case in self.cases)}, or leave out --metric to score them all"
        )

    def _of_all(self, cases: list[Case], part: str = "", *, summed: bool = False) -> Reading:
        if self.cut_off:
            raise NoScore(
                f"it printed so much that the first of {self.source} may be lost; "
                'print less, or write the results to "$EVO_RESULT_PATH"'
            )
        reading = self._reading(part, cases, cases if summed else _comparable(cases), summed)
        scored = set(reading.scored)
        left_out = [case.name for case in cases if case.name not in scored]
        warning = f"the score leaves out cases that are zero or measure something else: {listing(left_out)}"
        return replace(reading, warnings=(warning,) if left_out else ())

    def _reading(self, part: str, cases: list[Case], scored: list[Case], summed: bool = False) -> Reading:
        lead, metrics = scored[0], _metrics(scored)
        return Reading(
            combine({case.name: (case.value, case.unit) for case in scored}, lead.unit, summed),
            part + self.source,
            lead.unit,
            self.repeats,
            metrics={key: value for key, (value, _) in metrics.items()},
            metric_units={key: unit for key, (_, unit) in metrics.items()},
            tasks={case.name: case.value for case in cases},
            task_units={case.name: case.unit for case in cases},
            directions={case.name: case.goal for case in cases if case.goal},
            line=shown_line(lead.line),
            goal=lead.goal,
            scored=tuple(case.name for case in scored),
            summed=summed,
            unread=self.unread,
        )


def find_report(output: Output, formats: Mapping[str, ScoreFormat]) -> Report | None:
    """Ask every format. One command may run several tools, as `cargo bench` does."""
    if output.result_file is None:
        texts = list(zip((output.stdout, output.stderr), output.truncated, strict=True))
    else:
        texts = [(plain(output.result_file.decode(errors="replace")), False)]
    tools: list[str] = []
    cases: list[Case] = []
    cut_off = False
    for tool, reader in formats.items():
        claimed = {case.line for case in cases} - {""}
        for text, truncated in texts:
            if found := [case for case in _run(tool, reader, text) if case.line not in claimed]:
                tools.append(tool)
                cases += found
                cut_off |= truncated and found[0].line in text  # JSON that parses is whole.
    if not cases:
        return None
    source = f"the {' and '.join(dict.fromkeys(tools))} results"
    repeats = Counter(re.sub(r" #\d+$", "", case.name) for case in cases)
    where = "" if output.result_file is None else f" in {RESULT_FILE}"
    unread = _unread("\n".join(text for text, _ in texts), cases)
    cases = _without(cases, output.skipped) or cases
    return Report(source + where, _merge_repeats(cases), max(repeats.values()), cut_off, unread)


def _without(cases: list[Case], skipped: Collection[str]) -> list[Case]:
    """Letter case matters only where a name is spelled exactly as some case is."""
    names = {case.name for case in cases}
    loose = {name.casefold() for name in skipped if name not in names}
    return [case for case in cases if case.name not in skipped and case.name.casefold() not in loose]


def _unread(text: str, cases: list[Case]) -> tuple[str, ...]:
    read = {one_line(case.line, _LONGEST_ROW) for case in cases}
    names = {case.name.partition("[")[0] for case in cases}
    unread = []
    for line in text.splitlines():
        row = one_line(line, _LONGEST_ROW)
        found = _LIKE_A_RESULT.match(row)
        if not found or row in read or _ASIDE.search(found["label"]):
            continue
        if not any(found["label"].strip(" :") in name or name in row for name in names):
            unread.append(shown_line(row))
    return tuple(unread[:50])


def combine(figures: Mapping[str, tuple[float, str]], unit: str, summed: bool) -> float:
    """The sum or the geometric mean of some cases' figures, in one unit."""
    values = {name: _in_unit(name, *figure, unit) for name, figure in figures.items()}
    if summed or len(values) == 1:
        return number(sum(values.values()), "the sum of its cases")
    if flat := [name for name, value in values.items() if value <= 0]:
        raise NoScore(
            f"the case {listing(flat)} is not above zero, so the cases have no geometric mean; "
            "give it work that cannot be optimised away, or choose one case with --metric"
        )
    return float(f"{geometric_mean(values.values()):.14g}")


def _run(tool: str, reader: ScoreFormat, text: str) -> list[Case]:
    try:
        cases = list(reader(text)) if text else []
        names = mask_json([case.name for case in cases])
        return [_checked(case, one_line(name, 1000)) for case, name in zip(cases, names, strict=True)]
    except NoScore:
        raise
    except Exception as error:  # noqa: BLE001  A reader may be a plug-in, and its input is anything.
        cause = one_line(mask(f"{type(error).__name__}: {error}"), 120)
        raise NoScore(f"its output could not be read as the format {tool} ({cause})") from None


def _checked(case: Case, name: str) -> Case:
    metrics = {
        one_line(key).lower(): (float(value), one_line(unit))
        for key, (value, unit) in case.metrics.items()
        if math.isfinite(value)
    }
    goal = case.goal if case.goal in ("min", "max") else None
    value = number(case.value, f"the case {name}")
    return Case(name, value, one_line(case.unit), goal, metrics, str(case.line))


def _merge_repeats(cases: list[Case]) -> list[Case]:
    """Each name's median."""
    runs: dict[str, list[Case]] = {}
    for case in cases:
        runs.setdefault(case.name, []).append(case)
    merged = []
    for name, repeats in runs.items():
        first = repeats[0]
        value = median(_in_unit(name, run.value, run.unit, first.unit) for run in repeats)
        metrics = {}
        for key, (_, unit) in first.metrics.items():
            figures = [run.metrics[key] for run in repeats if key in run.metrics]
            metrics[key] = median(_in_unit(name, *figure, unit) for figure in figures), unit
        merged.append(replace(first, value=value, metrics=metrics))
    return merged


def _in_unit(name: str, value: float, unit: str, to: str) -> float:
    converted = convert(value, unit, to)
    if converted is None:
        raise NoScore(f"the case {name} is in {unit!r}, which cannot be converted to {to!r}")
    return converted


def _comparable(cases: list[Case]) -> list[Case]:
    """The cases that can share a mean: the times, or else those like the first."""
    lead = next((case for case in cases if is_time(case.unit)), cases[0])
    alike = [case for case in cases if case.goal == lead.goal and convert(1, case.unit, lead.unit)]
    return [case for case in alike if case.value != 0] or alike[:1]


def _choose(cases: list[Case], name: str, *, exactly: bool = False) -> Case | None:
    wanted = name.lower()
    found = [case for case in cases if case.name == name]
    if not found:
        found = [one for one in cases if one.name.lower() in (wanted, f"benchmark{wanted}")]
    if not found and not exactly:
        pattern = name_pattern(name)
        ends = {case.name: match.end() for case in cases for match in pattern.finditer(case.name)}
        found = (
            [case for case in cases if ends.get(case.name) == len(case.name)]
            or [case for case in cases if case.name in ends]
            or [case for case in cases if case.line.lower().split()[:1] == [wanted] and case.name in name]
        )
    if found[1:]:
        names = listing(case.name for case in found)
        raise NoScore(f"{name!r} fits several cases ({names}); name one in full, or none to score them all")
    return found[0] if found else None


def _column(cases: list[Case], name: str) -> list[Case]:
    """Each case's figure with this name or unit, as a case of its own."""
    name = name.lower()
    column = []
    for case in cases:
        if name == case.unit.lower() and "/" in name:
            column.append(case)
            continue
        for key, (value, unit) in case.metrics.items():
            if name == key or (name == unit.lower() and "/" in name):
                column.append(replace(case, value=value, unit=unit, goal=goal_of(unit)))
                break
    return column


def _metrics(cases: Sequence[Case]) -> dict[str, tuple[float, str]]:
    """The cases' other figures: times and rates as a geometric mean, and the rest, which may be 0, summed."""
    columns: dict[str, dict[str, tuple[float, str]]] = {}
    for case in cases:
        for key, figure in case.metrics.items():
            columns.setdefault(key, {})[case.name] = figure
    metrics = {}
    for key, figures in columns.items():
        unit = next(iter(figures.values()))[1]
        with contextlib.suppress(NoScore):
            metrics[key] = combine(figures, unit, not is_speed(unit)), unit
    return metrics
