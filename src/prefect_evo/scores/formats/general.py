"""Formats that belong to no language: hyperfine, and Bencher's metric format."""

import re
from collections.abc import Iterator
from typing import Any

from prefect_evo.scores.formats import DECIMAL, decimal, field_case, lines, numbered, objects
from prefect_evo.scores.reading import Case

_COMMAND = re.compile(r"Benchmark #?\d+: (.+)")
_TIME = re.compile(rf"Time \((?:mean ± \u03c3|abs ≡)\): +({DECIMAL}) (\w+)\b.*")
_MEASURE_UNITS = {"latency": "ns", "throughput": "ops/s", "build-time": "s", "file-size": "B"}


def hyperfine(text: str) -> list[Case]:
    """Each command's mean time, from the JSON or the text."""
    # An export to stdout is written again after each command, so a record may come several times.
    records = {
        (index, record["command"], str(record["mean"])): record
        for report in objects(text, "results")
        if isinstance(report["results"], list)
        for index, record in enumerate(report["results"])
        if isinstance(record, dict) and {"command", "mean", "user", "system"} <= record.keys()
    }
    cases = []
    for record in records.values():
        peaks = record.get("memory_usage_byte")
        metrics = {"bytes": (max(peaks), "B")} if peaks else {}
        cases.append(field_case(record["command"], record, "mean", "s", metrics))
    return numbered(cases or _hyperfine_text(text))


def bencher(text: str) -> list[Case]:
    """Each benchmark's latency, or else its first measure. Its other measures are secondary metrics."""
    cases = []
    for report in objects(text):
        if all(map(_is_measures, report.values())):
            for name, measures in report.items():
                units = {key: _MEASURE_UNITS.get(key.lower().replace(" ", "-"), "") for key in measures}
                main = min(measures, key=lambda key: (key.lower() != "latency", not units[key], key))
                others = {key: (float(measures[key]["value"]), units[key]) for key in measures}
                cases.append(field_case(name, measures[main], "value", units[main], others))
    return cases


def _hyperfine_text(text: str) -> Iterator[Case]:
    command = ""
    for line in lines(text, "Time ("):
        if heading := _COMMAND.fullmatch(line):
            command = heading[1]
        elif command and (time := _TIME.fullmatch(line.strip())):
            yield Case(command, decimal(time[1]), time[2], "min", line=line)


def _is_measures(value: Any) -> bool:
    if not (value and isinstance(value, dict)):
        return False
    fields = {"value", "lower_value", "upper_value"}
    return all(isinstance(one, dict) and "value" in one and one.keys() <= fields for one in value.values())
