"""Rust's benchmark tools: the harness of `cargo bench`, and Criterion."""

import re
from dataclasses import replace

from prefect_evo.scores.formats.common import DECIMAL, TIME_UNIT, decimal, lines, numbered
from prefect_evo.scores.reading import Case

_BENCH_RESULT = re.compile(rf"({DECIMAL}) ({TIME_UNIT}/iter)(?: \(\+/- {DECIMAL}\))?(?: = (\d+) MB/s)?")
_ESTIMATE = re.compile(rf"(time|thrpt): +\[{DECIMAL} +\S+ ({DECIMAL}) +(\S+) {DECIMAL} +\S+\]$")


def cargo_bench(text: str) -> list[Case]:
    """Each benchmark's median time, from Rust's own harness or Criterion's `--output-format bencher`."""
    cases, name = [], ""
    for line in lines(text) if "/iter" in text else []:
        if line.startswith("test ") and " ..." in line:
            name = line[5:].partition(" ...")[0].strip()
        _, marker, rest = line.rpartition("bench:")
        if name and marker and (match := _BENCH_RESULT.fullmatch(rest.strip())):
            metrics = {"throughput": (float(match[3]), "MB/s")} if match[3] else {}
            cases.append(Case(name, decimal(match[1]), match[2], "min", metrics, line))
            name = ""
    return numbered(cases)


def criterion(text: str) -> list[Case]:
    """Each benchmark's estimated time: the middle one of the three."""
    cases: list[Case] = []
    above = ""
    for line in lines(text) if "time: " in text else []:
        match = _ESTIMATE.search(line)
        if not match:
            above = line.strip() or above
        elif match[1] == "time":
            name = line[: match.start()].strip()  # A long name has a line of its own.
            shown = line if name else f"{above} {line}"
            cases.append(Case(name or above, decimal(match[2]), match[3], "min", line=shown))
        elif cases:
            cases[-1] = replace(cases[-1], metrics={"throughput": (decimal(match[2]), match[3])})
    return numbered(cases)
