"""Reading a score from what a benchmark wrote. A doubtful score is a failure, never a zero."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from prefect_evo.core.config.schema import WALL_TIME
from prefect_evo.core.text import listing, one_line
from prefect_evo.hooks.secrets import mask_json

RESULT_FILE = "the result file"

_NUMBER = r"[-+\u2212]?(?:(?:\d(?:[\d,:_.]*\d)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)\b)"
_FIGURE = rf"\$?(?P<number>{_NUMBER})[ \t]?(?P<unit>[^\W\d_]*)"
_METRIC_LINE = re.compile(r"\s*METRIC\s+(?P<name>[^\s=]+)\s*=\s*(?P<value>.*?)\s*")
_GROUPED = re.compile(r"[-+]?\d{1,3}((,\d{3}){2,}(\.\d+)?|,\d{3}\.\d+)")


class NoScore(ValueError):
    pass


@dataclass(frozen=True)
class Reading:
    score: float
    source: str
    unit: str = ""
    mentions: int = 1
    """How many times the output gave the score."""
    metrics: dict[str, float] = field(default_factory=dict)
    tasks: dict[str, float] = field(default_factory=dict)
    directions: dict[str, str] = field(default_factory=dict)
    artifacts: Any = None


@dataclass(frozen=True)
class Output:
    stdout: str
    stderr: str = ""
    noted: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    """Each stream's lines that hold one of `keywords`."""
    result_file: bytes | None = None
    seconds: float = 0.0


def keywords(names: Iterable[str]) -> list[str]:
    """Words by which to spot the lines that may hold these figures."""
    return ["METRIC", *(max(re.findall(r"[A-Za-z0-9]+", name) or [name], key=len) for name in names)]


def read_score(output: Output, metric: str | None, secondary: Iterable[str] = ()) -> Reading:
    lines = [
        match for stream in output.noted[::-1] for line in stream if (match := _METRIC_LINE.fullmatch(line))
    ]
    declared: dict[str, list[str]] = {}
    for match in lines:
        declared.setdefault(match["name"].lower(), []).append(match["value"])
    reading = _primary(output, metric, declared)
    metrics = {**_numbers({name: values[-1] for name, values in declared.items()}), **reading.metrics}
    for name in set(secondary) - metrics.keys():
        if name == WALL_TIME:
            metrics[name] = output.seconds
        elif found := _named(output, name):
            metrics[name] = found.score
    return replace(reading, metrics=metrics)


def task_scores(traces: dict[str, dict[str, Any]]) -> dict[str, float]:
    return _numbers({task: trace.get("score") for task, trace in traces.items()})


def _primary(output: Output, metric: str | None, declared: dict[str, list[str]]) -> Reading:
    if metric == WALL_TIME:
        return Reading(output.seconds, "the wall time", "s")
    if output.result_file is not None:
        try:
            return _from_object(json.loads(output.result_file), metric, RESULT_FILE)
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise NoScore(f"{RESULT_FILE} is not valid JSON ({error})") from None
    text = output.stdout.strip() or output.stderr.strip()
    closing = _closing_object(text)
    if metric and metric.lower() in declared:
        return _from_metric_line(metric.lower(), declared)
    if metric and metric.lower() not in map(str.lower, closing or ()) and (found := _named(output, metric)):
        return found
    if closing is not None:
        return _from_object(closing, metric, "the closing JSON object")
    if re.fullmatch(_NUMBER, last := text.rpartition("\n")[2].strip()):
        return Reading(_number(last, "the last line"), "the last line")
    if metric:
        raise NoScore(f"its output has no figure named {metric!r}")
    if len(declared) == 1 or "score" in declared:
        return _from_metric_line("score" if "score" in declared else next(iter(declared)), declared)
    if declared:
        raise NoScore(f"it printed several metrics ({listing(declared)}), and none is chosen as the score")
    raise NoScore("its last line is neither a number nor a JSON object" if text else "it printed nothing")


def _from_metric_line(name: str, declared: dict[str, list[str]]) -> Reading:
    values = declared[name]
    format_number = re.match(_FIGURE, values[-1])
    score = _number(format_number["number"] if format_number else values[-1], f"METRIC {name}")
    return Reading(
        score, f"the line METRIC {name}", format_number["unit"] if format_number else "", len(values)
    )


def _named(output: Output, name: str) -> Reading | None:
    """The last figure with this name. `name: 1` beats `name of something = 2`, which beats `name 3`."""
    label = r"(?<![\w-])" + r"[ _-]".join(map(re.escape, re.split(r"[ _-]", name))) + r"(?![\w-])"
    for joint in (r"""["']?\s*[:=]\s*["']?""", r"[^:=,;]{1,80}[:=]\s*", r"\s+(?:is\s+|of\s+|was\s+)?"):
        pattern = re.compile(label + joint + _FIGURE, re.IGNORECASE)
        for lines in output.noted:
            if found := [match for line in lines for match in pattern.finditer(line)]:
                last = found[-1]
                return Reading(_number(last["number"], name), f"the figure {name}", last["unit"], len(found))
    return None


def _closing_object(text: str) -> dict[str, Any] | None:
    """The JSON object that ends the output, on one line or several."""
    if not text.endswith("}"):
        return None
    for start in (text.rfind("\n") + 1, text.rfind("\n{") + 1):
        try:
            if isinstance(value := json.loads(text[start:]), dict):
                return value
        except (ValueError, RecursionError):
            continue
    return None


def _from_object(value: Any, metric: str | None, source: str) -> Reading:
    if not isinstance(value, dict):
        raise NoScore(f"{source} is not a JSON object")
    value = {key.strip().lower(): item for key, item in mask_json(value).items()}
    figures = {**{key.lower(): item for key, item in _table(value, "metrics", source).items()}, **value}
    key = metric.lower() if metric and metric.lower() in figures else "score"
    if key not in figures:
        raise NoScore(f'{source} has no "{metric or key}" (its keys: {listing(figures) or "none"})')
    tasks = {task: _number(score, f"task {task}") for task, score in _table(value, "tasks", source).items()}
    directions = {
        task: meta["direction"]
        for task, meta in _table(value, "tasks_meta", source).items()
        if isinstance(meta, dict) and meta.get("direction") in ("min", "max")
    }
    metrics = _numbers({name: item for name, item in figures.items() if name != key})
    score = _number(figures[key], f'"{key}" in {source}')
    return Reading(
        score, source, metrics=metrics, tasks=tasks, directions=directions, artifacts=value.get("artifacts")
    )


def _table(value: dict[str, Any], key: str, source: str) -> dict[str, Any]:
    table = value.get(key)
    if isinstance(table, dict):
        return table
    if key == "tasks" and table and isinstance(table, list):
        raise NoScore(f'"tasks" in {source} must map each task\'s id to its score')
    return {}


def _numbers(values: dict[str, Any]) -> dict[str, float]:
    found = {}
    for name, value in values.items():
        try:
            found[name] = _number(value, name)
        except NoScore:
            continue
    return found


def _number(value: Any, where: str) -> float:
    shown = f"{where} is {one_line(json.dumps(value, ensure_ascii=False), 60)}"
    if isinstance(value, str):
        value = value.strip().replace("\u2212", "-")
        if _GROUPED.fullmatch(value):
            value = value.replace(",", "")
        elif re.fullmatch(_NUMBER, value) and re.search("[,:]", value):
            raise NoScore(f"{shown}, which is ambiguous; print a plain number such as 1234.5")
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise NoScore(f"{shown}, which is not a finite number")
    return number
