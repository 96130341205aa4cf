"""The benchmark tools of Java and .NET."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from prefect_evo.scores.formats import DECIMAL, decimal, field_case, lines, numbered, objects
from prefect_evo.scores.reading import Case, NoScore
from prefect_evo.units import goal_of, is_time

_JMH_HEADER = re.compile(r"Benchmark ((?:\(\S+\) )*)Mode (?:Cnt|Samples) Score (?:Error|Score error) Units")
# JMH follows the locale's decimal mark, and never groups digits.
_JMH_RESULT = re.compile(r" (thrpt|avgt|sample|ss) (?:\d+ )?(-?\d+[.,]\d+|[≈?] \S+|NaN)(?: \S \S+)? (\S+)$")
_JMH_ALLOCATED = "gc.alloc.rate.norm"
_DOTNET_JOB = re.compile(r"Job-[A-Z]{6}")
"""The name of an unnamed job, which may be another in each run."""
_DOTNET_SIZES = {"B": "B", "KB": "KiB", "MB": "MiB", "GB": "GiB", "TB": "TiB"}


def jmh(text: str) -> list[Case]:
    """Each benchmark's score, from the JSON or the closing table."""
    found = list(_jmh_records(text)) or _jmh_table(text)
    modes = defaultdict(set)
    for mode, case in found:
        modes[case.name].add(mode)
    return numbered(
        replace(case, name=f"{case.name} {mode}") if len(modes[case.name]) > 1 else case
        for mode, case in found
    )


def _jmh_name(benchmark: str, parameters: Mapping[str, str]) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in parameters.items() if value != "N/A")
    return f"{benchmark}[{listed}]" if listed else benchmark


def _jmh_records(text: str) -> Iterator[tuple[str, Case]]:
    for record in objects(text, "benchmark", "mode", "primaryMetric"):
        others = record.get("secondaryMetrics", {})
        allocated = next((others[key] for key in others if key.endswith(_JMH_ALLOCATED)), None)
        metrics = {"bytes": (float(allocated["score"]), allocated["scoreUnit"])} if allocated else {}
        name, primary = _jmh_name(record["benchmark"], record.get("params", {})), record["primaryMetric"]
        yield record["mode"], field_case(name, primary, "score", primary["scoreUnit"], metrics)


def _jmh_table(text: str) -> list[tuple[str, Case]]:
    found: list[tuple[str, Case]] = []
    parameters: list[str] | None = None
    for line in lines(text, " Units"):
        words = " ".join(line.split())
        if header := _JMH_HEADER.fullmatch(words):
            parameters = [name[1:-1] for name in header[1].split()]
        elif parameters is not None and (row := _JMH_RESULT.search(words)):
            benchmark, *values = words[: row.start()].split(" ", max(len(parameters), 1))
            benchmark, _, secondary = benchmark.partition(":")
            value = float(row[2].replace(",", ".")) if row[2].lstrip("-")[0].isdigit() else None
            if secondary.endswith(_JMH_ALLOCATED) and found:  # Next to nothing is printed as a power of ten.
                found[-1] = found[-1][0], replace(found[-1][1], metrics={"bytes": (value or 0.0, row[3])})
            elif not secondary:
                if value is None:
                    raise NoScore(f"JMH gave {benchmark} only as {row[2]}; choose a finer time unit with -tu")
                name = _jmh_name(benchmark, dict(zip(parameters, values, strict=False)))
                found.append((row[1], Case(name, value, row[3], goal_of(row[3]), line=line)))
    return found


def benchmarkdotnet(text: str) -> list[Case]:
    """Each benchmark's mean time, from the JSON or the summary table."""
    cases = [
        _dotnet_record(record)
        for report in objects(text, "HostEnvironmentInfo", "Benchmarks")
        for record in report["Benchmarks"]
        if record.get("Statistics")
    ]
    return numbered(cases or _dotnet_table(text))


def _dotnet_record(record: dict[str, Any]) -> Case:
    name = ".".join(record[key] for key in ("Namespace", "Type", "Method") if record.get(key))
    name += f"({record['Parameters']})" if record.get("Parameters") else ""
    allocated = (record.get("Memory") or {}).get("BytesAllocatedPerOperation")
    metrics = {} if allocated is None else {"bytes": (allocated, "B/op")}
    return field_case(name, record["Statistics"], "Mean", "ns", metrics)


def _dotnet_table(text: str) -> Iterator[Case]:
    header: list[str] = []
    for line in lines(text, "Method"):
        written = line.strip("| ").split("|")
        cells = [html.unescape(cell.strip(" *")).replace("\u00a0", " ") for cell in written]
        if "|" not in line:
            header = []
        elif "Method" in cells and "Mean" in cells:
            header = cells
        elif len(cells) == len(header):
            row = dict(zip(header, cells, strict=True))
            digits, _, unit = row["Mean"].rpartition(" ")
            if digits and is_time(unit):
                keys = [key for key in header[: header.index("Mean")] if key != "Method"]
                labels = [f"{key}={row[key]}" for key in keys if not _DOTNET_JOB.fullmatch(row[key])]
                name = row["Method"].strip("'") + (f"({', '.join(labels)})" if labels else "")
                yield Case(name, _dotnet_number(digits, line), unit, "min", _dotnet_bytes(row, line), line)


def _dotnet_bytes(row: dict[str, str], line: str) -> dict[str, tuple[float, str]]:
    if row.get("Allocated") == "-":
        return {"bytes": (0.0, "B/op")}
    digits, _, unit = row.get("Allocated", "").rpartition(" ")
    size = _DOTNET_SIZES.get(unit)
    return {"bytes": (_dotnet_number(digits, line), f"{size}/op")} if size else {}


def _dotnet_number(digits: str, line: str) -> float:
    """A cell's number, unless the table may be in a culture that marks decimals by a comma."""
    if not re.fullmatch(DECIMAL, digits) or ("," in digits and not re.search(r"\d\.\d", line)):
        raise NoScore(
            f"BenchmarkDotNet's figure {digits!r} is ambiguous; "
            'run it with --exporters json, and copy that report to "$EVO_RESULT_PATH"'
        )
    return decimal(digits)
