"""The results of BenchmarkDotNet."""

import html
import re
from collections.abc import Iterator
from typing import Any

from prefect_evo.scores.formats.common import DECIMAL, decimal, field_case, lines, numbered, objects
from prefect_evo.scores.reading import Case, NoScore
from prefect_evo.units import is_time

_SIZES = {"B": "B", "KB": "KiB", "MB": "MiB", "GB": "GiB", "TB": "TiB"}


def benchmarkdotnet(text: str) -> list[Case]:
    """Each benchmark's mean time, from the JSON or the summary table."""
    cases = [
        _record(record)
        for report in objects(text, "HostEnvironmentInfo", "Benchmarks")
        for record in report["Benchmarks"]
        if record.get("Statistics")
    ]
    return numbered(cases or _table(text))


def _record(record: dict[str, Any]) -> Case:
    name = ".".join(record[key] for key in ("Namespace", "Type", "Method") if record.get(key))
    name += f"({record['Parameters']})" if record.get("Parameters") else ""
    allocated = (record.get("Memory") or {}).get("BytesAllocatedPerOperation")
    metrics = {} if allocated is None else {"bytes": (allocated, "B/op")}
    return field_case(name, record["Statistics"], "Mean", "ns", metrics)


def _table(text: str) -> Iterator[Case]:
    header: list[str] = []
    for line in lines(text) if "Method" in text else []:
        cells = [
            html.unescape(cell.strip(" *")).replace("\u00a0", " ") for cell in line.strip("| ").split("|")
        ]
        if "|" not in line:
            header = []
        elif "Method" in cells and "Mean" in cells:
            header = cells
        elif len(cells) == len(header):
            row = dict(zip(header, cells, strict=True))
            digits, _, unit = row["Mean"].rpartition(" ")
            if digits and is_time(unit):
                labels = [f"{key}={row[key]}" for key in header[: header.index("Mean")] if key != "Method"]
                name = row["Method"].strip("'") + (f"({', '.join(labels)})" if labels else "")
                yield Case(name, _number(digits, line), unit, "min", _allocated(row, line), line)


def _allocated(row: dict[str, str], line: str) -> dict[str, tuple[float, str]]:
    if row.get("Allocated") == "-":
        return {"bytes": (0.0, "B/op")}
    digits, _, unit = row.get("Allocated", "").rpartition(" ")
    return {"bytes": (_number(digits, line), f"{_SIZES[unit]}/op")} if unit in _SIZES else {}


def _number(digits: str, line: str) -> float:
    """A cell's number, unless the table may be in a culture that marks decimals by a comma."""
    if not re.fullmatch(DECIMAL, digits) or ("," in digits and not re.search(r"\d\.\d", line)):
        raise NoScore(
            f"BenchmarkDotNet's figure {digits!r} is ambiguous; "
            'run it with --exporters json, and copy that report to "$EVO_RESULT_PATH"'
        )
    return decimal(digits)
