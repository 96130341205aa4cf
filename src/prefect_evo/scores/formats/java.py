"""The results of JMH, the Java Microbenchmark Harness."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from prefect_evo.scores.formats.common import field_case, lines, numbered, objects
from prefect_evo.scores.reading import Case, NoScore
from prefect_evo.units import goal_of

_HEADER = re.compile(r"Benchmark ((?:\(\S+\) )*)Mode (?:Cnt|Samples) Score (?:Error|Score error) Units")
# JMH follows the locale's decimal mark, and never groups digits.
_RESULT = re.compile(r" (thrpt|avgt|sample|ss) (?:\d+ )?(-?\d+[.,]\d+|[≈?] \S+|NaN)(?: \S \S+)? (\S+)$")
_ALLOCATED = "gc.alloc.rate.norm"


def jmh(text: str) -> list[Case]:
    """Each benchmark's score, from the JSON or the closing table."""
    found = list(_records(text)) or _table(text)
    modes = defaultdict(set)
    for mode, case in found:
        modes[case.name].add(mode)
    return numbered(
        replace(case, name=f"{case.name} {mode}") if len(modes[case.name]) > 1 else case
        for mode, case in found
    )


def _name(benchmark: str, parameters: Mapping[str, str]) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in parameters.items() if value != "N/A")
    return f"{benchmark}[{listed}]" if listed else benchmark


def _records(text: str) -> Iterator[tuple[str, Case]]:
    for record in objects(text, "benchmark", "mode", "primaryMetric"):
        others = record.get("secondaryMetrics", {})
        allocated = next((others[key] for key in others if key.endswith(_ALLOCATED)), None)
        metrics = {"bytes": (float(allocated["score"]), allocated["scoreUnit"])} if allocated else {}
        name, primary = _name(record["benchmark"], record.get("params", {})), record["primaryMetric"]
        yield record["mode"], field_case(name, primary, "score", primary["scoreUnit"], metrics)


def _table(text: str) -> list[tuple[str, Case]]:
    found: list[tuple[str, Case]] = []
    parameters: list[str] | None = None
    for line in lines(text) if " Units" in text else []:
        words = " ".join(line.split())
        if header := _HEADER.fullmatch(words):
            parameters = [name[1:-1] for name in header[1].split()]
        elif parameters is not None and (row := _RESULT.search(words)):
            benchmark, *values = words[: row.start()].split(" ", max(len(parameters), 1))
            benchmark, _, secondary = benchmark.partition(":")
            value = float(row[2].replace(",", ".")) if row[2].lstrip("-")[0].isdigit() else None
            if secondary.endswith(_ALLOCATED) and found:  # Next to nothing is printed as a power of ten.
                found[-1] = found[-1][0], replace(found[-1][1], metrics={"bytes": (value or 0.0, row[3])})
            elif not secondary:
                if value is None:
                    raise NoScore(f"JMH gave {benchmark} only as {row[2]}; choose a finer time unit with -tu")
                name = _name(benchmark, dict(zip(parameters, values, strict=False)))
                found.append((row[1], Case(name, value, row[3], goal_of(row[3]), line=line)))
    return found
