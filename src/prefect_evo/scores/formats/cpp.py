"""C++'s benchmark tools: Google Benchmark and Catch2."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from prefect_evo.scores.formats.common import (
    DECIMAL,
    TIME_UNIT,
    decimal,
    field_case,
    lines,
    numbered,
    objects,
)
from prefect_evo.scores.reading import Case

_GOOGLE_HEADER = re.compile(r"Benchmark +Time +CPU +Iterations\b(.*)")
_GOOGLE_ROW = re.compile(rf" ({DECIMAL}) ({TIME_UNIT}) +({DECIMAL}) ({TIME_UNIT}) +\d+(?= |$)")
_GOOGLE_COUNTER = re.compile(rf"(-?{DECIMAL})((?:[kMGT]i?|Ki)?)(/s)?")
_GOOGLE_FIELDS = {
    "bytes_per_second": ("bytes_per_second", "B/s"),
    "items_per_second": ("items_per_second", "items/s"),
    "allocs_per_iter": ("allocations", "allocs/op"),
    "max_bytes_used": ("bytes", "B"),
}
_GOOGLE_BOOKKEEPING = re.compile(r"\w+_index|repetitions|threads|iterations|real_time|cpu_time")
_CATCH_TIME = rf"({DECIMAL}) ({TIME_UNIT}|m)"
_CATCH_FIRST_ROW = re.compile(rf"(?:^| )\d+ +\d+ +{_CATCH_TIME}$")
_CATCH_MEAN_ROW = re.compile(rf"{_CATCH_TIME} +{_CATCH_TIME} +{_CATCH_TIME}")


def google_benchmark(text: str) -> list[Case]:
    """Each benchmark's real time, from the JSON or the table."""
    cases = [
        _google_record(record)
        for report in objects(text, "context", "benchmarks")
        for record in report["benchmarks"]
        if "real_time" in record
        and record.get("aggregate_unit", "time") == "time"
        and not (record.get("error_occurred") or record.get("skipped"))
    ] or list(_google_table(text))
    # Repetitions are followed by their statistics, and may be replaced by them.
    names = {case.name for case in cases}
    repeated = {name.removesuffix("_stddev") for name in names if name.endswith("_stddev")}
    found = []
    for case in cases:
        base, _, statistic = case.name.rpartition("_")
        if base not in repeated:
            found.append(case)
        elif base not in names and statistic == "median":
            found.append(replace(case, name=base))
    return found


def catch2(text: str) -> list[Case]:
    """Each benchmark's mean time, from the console's table."""
    cases = []
    name: list[str] = []
    in_table = analysed = waiting = False
    for line in lines(text) if "benchmark name" in text else []:
        if re.match(r"benchmark name +samples +iterations", line):
            in_table, analysed, waiting, name = True, not line.endswith("mean"), False, []
        elif not in_table or not line.strip("-=. "):
            name, waiting = [], False
        elif waiting and (mean := _CATCH_MEAN_ROW.fullmatch(line.strip())):
            cases.append(_catch_case(name, mean))
            name, waiting = [], False
        elif first := _CATCH_FIRST_ROW.search(line):
            name.append(line[: first.start()].strip())
            waiting = analysed
            if not analysed:
                cases.append(_catch_case(name, first))
                name = []
        elif line[0] != " " and not waiting:
            name.append(line)  # A long name is wrapped, and the figures follow its last line.
    return numbered(cases)


def _google_record(record: dict[str, Any]) -> Case:
    metrics = {"cpu_time": (record["cpu_time"], record["time_unit"])}
    for key, value in record.items():
        if type(value) in (int, float) and not _GOOGLE_BOOKKEEPING.fullmatch(key):
            name, unit = _GOOGLE_FIELDS.get(key, (key, ""))
            metrics[name] = value, unit
    return field_case(record["name"], record, "real_time", record["time_unit"], metrics)


def _google_table(text: str) -> Iterator[Case]:
    columns: list[str] | None = None
    for line in lines(text) if " Iterations" in text else []:
        if header := _GOOGLE_HEADER.fullmatch(line):
            columns = header[1].replace("UserCounters...", "").split()
        elif columns is not None and (row := _GOOGLE_ROW.search(line)):
            cells = line[row.end() :].split()
            metrics = {"cpu_time": (decimal(row[3]), row[4])}
            for name, cell in (
                zip(columns, cells, strict=False) if columns else (c.partition("=")[::2] for c in cells)
            ):
                if counter := _GOOGLE_COUNTER.fullmatch(cell):
                    prefix = f"{counter[2][0].upper()}i" if counter[2] else ""
                    unit = f"{prefix}B/s" if name == "bytes_per_second" else counter[2] + (counter[3] or "")
                    metrics[name] = decimal(counter[1]), unit
            yield Case(line[: row.start()].strip(), decimal(row[1]), row[2], "min", metrics, line)


def _catch_case(name: list[str], time: re.Match[str]) -> Case:
    title = " ".join(name).strip()
    unit = "min" if time[2] == "m" else time[2]
    return Case(title, decimal(time[1]), unit, "min", line=f"{title} {time[0].strip()}")
