"""Choosing where a run's score comes from, and collecting its secondary metrics."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

from prefect_evo.hooks.secrets import mask
from prefect_evo.objective import BUILT_IN, WALL_TIME
from prefect_evo.registry import SCORE_FORMATS
from prefect_evo.scores.cases import Report, find_report, score_report
from prefect_evo.scores.figures import NUMBER, lone_figure, read_figure, shown_line, starts_figure
from prefect_evo.scores.objects import CLOSING_OBJECT, closing_object, figures_among, has_figure, read_object
from prefect_evo.scores.reading import RESULT_FILE, NoScore, Output, Reading
from prefect_evo.scores.text import named_figure
from prefect_evo.text import listing, one_line

LAST_LINE = "the last line"
COMMAND_TIME = "the wall time"

_METRIC_LINE = re.compile(r"METRIC\s+(?P<name>[^\s=]+)\s*=\s*(?P<value>.*)")

_Declared = dict[str, list[re.Match[str]]]
_LazyReport = Callable[[], Report | None]


def keywords(names: Iterable[str]) -> list[str]:
    """Words by which to spot the lines that may hold these figures."""
    return ["METRIC", *(max(re.findall(r"[A-Za-z0-9]+", name) or [name], key=len) for name in names)]


def read_score(
    output: Output, metric: str | None, secondary: Iterable[str] = (), score_format: str | None = None
) -> Reading:
    """The score that `metric` names, or the only one. Whatever the output, it raises only `NoScore`.

    With a `score_format`, the score comes from that format alone.
    """
    names = [score_format] if score_format else None
    report = cache(
        lambda: find_report(output, {name: SCORE_FORMATS.find(name) for name in names or SCORE_FORMATS.paths})
    )
    try:
        declared = _declared(output)
        if not score_format or _measured(output, metric):
            reading = _primary(output, metric, declared, report)
        elif cases := report():
            reading = _from_report(cases, metric)
        else:
            raise NoScore(f"its output has nothing in the format {score_format}")
        return _with_metrics(reading, output, secondary, declared, report)
    except NoScore:
        raise
    except (ValueError, ArithmeticError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else one_line(mask(str(error)))
        raise NoScore(f"its result could not be read ({cause})") from None


def task_scores(traces: dict[str, dict[str, Any]]) -> dict[str, float]:
    """The score in each task's trace that has one."""
    found = figures_among({task: trace.get("score") for task, trace in traces.items()})
    return {task: figure.value for task, figure in found.items() if not figure.unit}


def is_printed(output: Output, name: str) -> bool:
    """Whether the benchmark gives a figure of this name itself."""
    texts = output.stdout, output.stderr, *chain(*output.noted), (output.result_file or b"").decode("latin-1")
    if not re.search(name.replace("-", r"[\W_]?"), "\n".join(texts), re.IGNORECASE):
        return False
    with contextlib.suppress(NoScore):
        return read_score(output, name).source != LAST_LINE
    return False


def _measured(output: Output, metric: str | None) -> Reading | None:
    if metric == WALL_TIME:
        return Reading(output.seconds, COMMAND_TIME, "s")
    name = (metric or "").lower()
    return Reading(output.measured[name], *BUILT_IN[name]) if name in output.measured else None


def _declared(output: Output) -> _Declared:
    declared: _Declared = {}
    for stream in output.noted[::-1]:
        for line in stream:
            if match := _METRIC_LINE.fullmatch(line.strip()):
                declared.setdefault(match["name"].lower(), []).append(match)
    return declared


def _primary(output: Output, metric: str | None, declared: _Declared, report: _LazyReport) -> Reading:
    if measured := _measured(output, metric):
        return measured
    if output.result_file is not None:
        return _from_file(output.result_file, metric, report)
    text = output.stdout.strip() or output.stderr.strip()
    closing = closing_object(text)
    if metric and metric.lower() in declared:
        return _from_metric_line(metric.lower(), declared)
    at_top = metric and metric.lower() in map(str.lower, closing or ()) and has_figure(closing, metric)
    if metric and not at_top and (found := _named(output, metric, report())):
        return found
    if has_figure(closing, "score") or (metric and has_figure(closing, metric)):
        return read_object(closing, metric, CLOSING_OBJECT)
    if re.fullmatch(NUMBER, last := text.rpartition("\n")[2].strip()):
        return _from_last_line(last)
    if not metric and closing is None and (len(declared) == 1 or "score" in declared):
        return _from_metric_line("score" if "score" in declared else next(iter(declared)), declared)
    if cases := report():
        return _from_report(cases, metric)
    if closing is not None:
        return read_object(closing, metric, CLOSING_OBJECT)
    if declared and not metric:
        raise NoScore(f"it printed several metrics ({listing(declared)}), and none is chosen as the score")
    # A tool or a script may well end with the time that it took, so a figure with a unit comes last.
    if starts_figure(last):
        try:
            return _from_last_line(last)
        except NoScore:
            if not metric:
                raise
    if metric:
        raise NoScore(f"its output has no figure named {metric!r}")
    raise NoScore("its last line is neither a number nor a JSON object" if text else "it printed nothing")


def _from_last_line(line: str) -> Reading:
    score, unit, _ = lone_figure(line, LAST_LINE)
    return Reading(score, LAST_LINE, unit, line=shown_line(line))


def _from_file(content: bytes, metric: str | None, report: _LazyReport) -> Reading:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError) as error:
        if cases := report():
            return _from_report(cases, metric)
        raise NoScore(f"{RESULT_FILE} is not valid JSON ({str(error).partition(';')[0]})") from None
    if not (has_figure(value, "score") or (metric and has_figure(value, metric))) and (cases := report()):
        return _from_report(cases, metric)
    return read_object(value, metric, RESULT_FILE)


def _from_report(report: Report, metric: str | None) -> Reading:
    if reading := score_report(report, metric):
        return reading
    raise _no_such_case(report, metric)


def _no_such_case(report: Report, name: str | None) -> NoScore:
    return NoScore(
        f"{report.source} have no case named {name!r}; choose one of "
        f"{listing(case.name for case in report.cases)}, or leave out --metric to score them all"
    )


def _from_metric_line(name: str, declared: _Declared) -> Reading:
    last = declared[name][-1]
    score, unit, _ = read_figure(last["value"], f"METRIC {name}")
    return Reading(score, f"the line METRIC {name}", unit, len(declared[name]), line=shown_line(last[0]))


def _named(output: Output, name: str, report: Report | None) -> Reading | None:
    """The figure with this name, in a tool's report or in free text."""
    if report is None:
        return named_figure(output, name)
    with contextlib.suppress(NoScore):  # A line `name: 1` of the project's own beats part of a case's name.
        found = named_figure(output, name)
        if found and found.mentions == 1 and re.match(rf"(?i){re.escape(name)} ?[:=]", found.line):
            return found
    if reading := score_report(report, name):
        return reading
    if found := named_figure(output, name):
        # A column's heading must not pick one case among several, nor another number on a case's line.
        own = [case for case in report.cases if case.line and one_line(case.line) == found.line]
        if (own and found.score != own[0].value) or (report.cases[1:] and (own or found.mentions > 1)):
            raise _no_such_case(report, name)
    return found


def _with_metrics(
    reading: Reading, output: Output, secondary: Iterable[str], declared: _Declared, report: _LazyReport
) -> Reading:
    found = {name: one for name in secondary if (one := _measured(output, name))}
    for name in declared.keys() - found.keys() - reading.metrics.keys():
        with contextlib.suppress(NoScore):
            found[name] = _from_metric_line(name, declared)
    for name in set(secondary) - found.keys() - reading.metrics.keys():
        if name in declared:
            found[name] = _from_metric_line(name, declared)
        elif same := [
            key for key, unit in reading.metric_units.items() if "/" in name and unit.lower() == name
        ]:
            found[name] = Reading(reading.metrics[same[0]], reading.source, reading.metric_units[same[0]])
        elif figure := _named(output, name, report()):
            found[name] = figure
    metrics = {**reading.metrics, **{name: found[name].score for name in sorted(found)}}
    units = {
        name: found[name].unit if name in found else reading.metric_units.get(name, "") for name in metrics
    }
    return replace(reading, metrics=metrics, metric_units=units)
