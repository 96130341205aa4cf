"""Python's benchmark tools: pytest-benchmark, pytest-codspeed, pyperf, asv and timeit."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from prefect_evo.scores.formats import DECIMAL, TIME_UNIT, decimal, field_case, lines, numbered, objects
from prefect_evo.scores.reading import Case, NoScore
from prefect_evo.units import convert, goal_of

_PYTEST_HEADER = re.compile(r"Name \(time in (\w+)\)\s+(.*)")
_PYTEST_TIMES = ("Min", "Mean", "Median", "Max")
_CODSPEED_ROW = re.compile(
    rf"[│|] +(.+?) [│|] +({DECIMAL})({TIME_UNIT}) [│|] +[\d.]+% [│|] +({DECIMAL})s [│|] +({DECIMAL}) [│|]"
)
_PYPERF_LINE = re.compile(
    rf"(?:(.+): )?(?:Mean \+- std dev|Median \+- (?:MAD|std dev)): ({DECIMAL}) ?(\w*) \+- .*"
)
_PYPERF_UNITS = {"second": "s", "byte": "B", "integer": ""}
_ASV_LINE = re.compile(r"\[ *\d+\.\d+%\] ··· (.*)")
_ASV_VALUE = re.compile(rf"~?(-?{DECIMAL})(?:±{DECIMAL})?({TIME_UNIT}|[mhdkMGT]|)")
_TIMEIT_LINE = re.compile(rf"\d+ loops?, best of \d+: ({DECIMAL}) ([num]?sec) per loop")


def pytest_benchmark(text: str) -> list[Case]:
    """Each test's least time, from the JSON or the table. Of a table with other columns, the first time."""
    tests = [test for report in objects(text, "machine_info", "benchmarks") for test in report["benchmarks"]]
    names = Counter(test["name"] for test in tests)
    cases = []
    for test in tests:
        name = test["name"] if names[test["name"]] == 1 else test["fullname"]
        others = {key: (test["stats"][key], "s") for key in ("mean", "median")}
        cases.append(field_case(name, test["stats"], "min", "s", others))
    return numbered(cases or _pytest_tables(text))


def pytest_codspeed(text: str) -> list[Case]:
    """Each test's least time, from the JSON or the table."""
    cases = [
        field_case(test["name"], test["stats"], "min_ns", "ns")
        for report in objects(text, "creator", "instrument", "benchmarks")
        for test in report["benchmarks"]
    ]
    rows = map(_CODSPEED_ROW.fullmatch, lines(text, "Benchmark Results"))
    return numbered(cases or map(_codspeed_row, filter(None, rows)))


def _codspeed_row(row: re.Match[str]) -> Case:
    """Its table divides a quick test's best time by the calls in a round twice. Then the mean counts."""
    best, seconds, calls = decimal(row[2]), decimal(row[4]), decimal(row[5])
    mean = convert(seconds / calls, "s", row[3]) or 0
    return Case(row[1], best if best > 0.55 * mean else mean, row[3], "min", line=row[0])


def pyperf(text: str) -> list[Case]:
    """Each benchmark's mean, from the JSON or the text."""
    cases = []
    for suite in objects(text, "version", "benchmarks"):
        if isinstance(suite["benchmarks"], list) and any("runs" in entry for entry in suite["benchmarks"]):
            from pyperf import BenchmarkSuite

            cases += [
                field_case(entry.get_name(), {"mean": entry.mean()}, "mean", _PYPERF_UNITS[entry.get_unit()])
                for entry in BenchmarkSuite.loads(json.dumps(suite))
            ]
    if cases:
        return numbered(cases)
    return numbered(
        Case(match[1] or "pyperf", decimal(match[2]), match[3], goal_of(match[3]), line=line)
        for line in lines(text, " +- ")
        if (match := _PYPERF_LINE.fullmatch(line))
    )


def asv(text: str) -> list[Case]:
    """Each benchmark that did not fail, from the text of `asv run`. One with parameters is several."""
    rows = lines(text, "%] ··· ")
    cases, name = [], ""
    for index, line in enumerate(rows):
        if not (match := _ASV_LINE.fullmatch(line)):
            continue
        words = match[1].split()
        if match[1].startswith("="):
            for label, cell, row in _asv_table(rows, index, match.start(1)):
                cases.append(_asv_case(f"{name}({label})", cell, row))
        elif len(words) == 2 and words[0] != "Running":
            name = words[0]
            cases.append(_asv_case(name, words[1], line))
    return numbered(case for case in cases if case)


def timeit(text: str) -> list[Case]:
    """The best time for one loop, from `python -m timeit`."""
    return numbered(
        Case("timeit", decimal(match[1]), match[2], "min", line=line)
        for line in lines(text, " per loop")
        if (match := _TIMEIT_LINE.fullmatch(line.strip()))
    )


def _pytest_tables(text: str) -> Iterator[Case]:
    columns: list[str] = []
    unit = ""
    for line in lines(text, "Name (time in "):
        if header := _PYTEST_HEADER.fullmatch(line):
            unit, columns, started = header[1], re.findall(r"\w+(?: \(\S+\))?", header[2]), False
        elif not columns:
            continue
        elif not line.strip("-"):
            columns = [] if started else columns
        else:
            started = True
            # Where there are several rows, most cells are followed by their ratio to the best.
            name, *cells = re.sub(r"(?<=\d) \((?:>?[\d.]+|inf)\)", "", line).rsplit(None, len(columns))
            if len(cells) == len(columns) and all(re.fullmatch(rf"{DECIMAL}(;\d+)?", cell) for cell in cells):
                yield _pytest_row(name, dict(zip(columns, cells, strict=True)), unit, line)


def _pytest_row(name: str, cells: dict[str, str], unit: str, line: str) -> Case:
    times = {key.lower(): (decimal(cell), unit) for key, cell in cells.items() if key in _PYTEST_TIMES}
    if times:
        others = {key: time for key, time in times.items() if key in ("mean", "median")}
        return Case(name, *next(iter(times.values())), "min", others, line)
    for column, cell in cells.items():
        if column.startswith("OPS"):
            return Case(name, decimal(cell), column[5:-1] or "ops/s", "max", line=line)
    raise NoScore("pytest-benchmark's table has no time in it; add min to --benchmark-columns")


def _asv_case(name: str, cell: str, line: str) -> Case | None:
    match = _ASV_VALUE.fullmatch(cell)
    if not match:
        return None
    unit = "min" if match[2] == "m" else match[2]
    is_memory = re.search(r"(^|\.)((peak)?mem_|(Peak)?Mem[A-Z])[^.]*($|\()", name)
    if unit in ("k", "M", "G", "T") or (is_memory and not unit):
        unit += "B"
    return Case(name, decimal(match[1]), unit, goal_of(unit), line=line)


def _asv_table(rows: list[str], top: int, indent: int) -> Iterator[tuple[str, str, str]]:
    """The parameters, the text and the line of each result in a table. Its rules mark the columns."""
    spans = [match.span() for match in re.finditer("=+", rows[top])]
    body = []
    for line in rows[top + 1 : top + 10_000]:
        if not line or line[:indent].strip():
            break
        body.append(line)
    cells = [[line[start:end].strip() for start, end in spans] for line in body]
    rules = [n for n, line in enumerate(body) if line.strip() and not line.strip("=- ")]
    if len(rules) < 2:
        return
    # With results in several columns, a first header spans them, and the second names their parameters.
    keys = len(body[rules[0]].split()) - 1
    header = cells[rules[-2] - 1]
    for n in range(rules[-2] + 1, rules[-1]):
        for column in range(keys, len(spans)):
            labels = [*cells[n][:keys], *filter(None, header[column].split(" / "))]
            yield ", ".join(labels), cells[n][column], body[n]
