"""The benchmark tools of Go, Rust and C++."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from prefect_evo.scores.figures import number
from prefect_evo.scores.formats import DECIMAL, TIME_UNIT, decimal, field_case, lines, numbered, objects
from prefect_evo.scores.reading import Case
from prefect_evo.units import goal_of

_GO_NAME = re.compile(r"Benchmark(?![a-z])[^\s:]\S*|Benchmark(?=\s*\t)")
_GO_RESULT = re.compile(r"\d+((?: (?:-?[\d.]+(?:e[-+]?\d+)?|NaN|[-+]Inf) [^\s\d]\S*)+)")
_GO_METRICS = {"B/op": "bytes", "allocs/op": "allocations", "MB/s": "throughput"}
_CARGO_RESULT = re.compile(rf"({DECIMAL}) ({TIME_UNIT}/iter)(?: \(\+/- {DECIMAL}\))?(?: = (\d+) MB/s)?")
_CRITERION_ESTIMATE = re.compile(rf"(time|thrpt): +\[{DECIMAL} +\S+ ({DECIMAL}) +(\S+) {DECIMAL} +\S+\]$")
_DIVAN_HEADER = re.compile(r"(\S+) +fastest +│ slowest +│ median\b.*")
_DIVAN_ROW = re.compile(r"((?:[│ ]  )*)[├╰]─ (.*?) *│(.*)")
_DIVAN_TIME = re.compile(rf"({DECIMAL}) ({TIME_UNIT}|m|h)")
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


def go(text: str) -> list[Case]:
    """Each benchmark's time for one operation, with or without `-json`."""
    if "Benchmark" not in text:
        return []
    text = "".join(event["Output"] for event in objects(text, "Action", "Package", "Output")) or text
    found: list[tuple[str, Case]] = []
    package = name = ""
    for line in lines(text):
        rest = line
        if line.startswith("pkg: "):
            package = line[5:]
        elif start := _GO_NAME.match(line):
            name, rest = start[0], line[start.end() :]
        elif not re.match(r" *\d+\t", line):  # What a benchmark prints comes between its name and its result.
            continue
        result = _GO_RESULT.fullmatch(" ".join(rest.split()))
        if name and result and ("/op" in rest or "\t" in rest):
            shown = line if rest != line else f"{name} {line}"
            found.append((package, _go_case(name, result[1].split(), shown)))
            name = ""
    packages = defaultdict(set)
    for package, case in found:
        packages[case.name].add(package)
    suffix = _go_processors(set(packages))
    cases = []
    for package, case in found:
        prefix = f"{package}." if len(packages[case.name]) > 1 else ""
        cases.append(replace(case, name=prefix + case.name.removesuffix(suffix)))
    return cases


def _go_case(name: str, words: list[str], line: str) -> Case:
    figures = dict(zip(words[1::2], words[::2], strict=True))
    unit = "ns/op" if "ns/op" in figures else next(iter(figures))
    value = number(figures.pop(unit), f"the case {name}")
    metrics = {_GO_METRICS.get(other, other): (float(text), other) for other, text in figures.items()}
    return Case(name, value, unit, goal_of(unit), metrics, line)


def _go_processors(names: set[str]) -> str:
    """The `-8` that ends each name on a machine with 8 cores. Several, as from `-cpu 1,8`, are cases."""
    # A sub-benchmark's own name may end in such a number, but a function's cannot.
    telling = [name for name in names if "/" not in name]
    endings = {match[0] if (match := re.search(r"-\d{1,3}$", name)) else "" for name in telling or names}
    if telling:
        endings.discard("")
    suffix = endings.pop() if len(endings) == 1 else ""
    return suffix if len({name.removesuffix(suffix) for name in names}) == len(names) else ""


def cargo_bench(text: str) -> list[Case]:
    """Each benchmark's median time, from Rust's own harness or Criterion's `--output-format bencher`."""
    cases, name = [], ""
    for line in lines(text, "/iter"):
        if line.startswith("test ") and " ..." in line:
            name = line[5:].partition(" ...")[0].strip()
        _, marker, rest = line.rpartition("bench:")
        if name and marker and (match := _CARGO_RESULT.fullmatch(rest.strip())):
            metrics = {"throughput": (float(match[3]), "MB/s")} if match[3] else {}
            cases.append(Case(name, decimal(match[1]), match[2], "min", metrics, line))
            name = ""
    return numbered(cases)


def criterion(text: str) -> list[Case]:
    """Each benchmark's estimated time: the middle one of the three."""
    cases: list[Case] = []
    above = ""
    for line in lines(text, "time: "):
        match = _CRITERION_ESTIMATE.search(line)
        if not match:
            above = line.strip() or above
        elif match[1] == "time":
            name = line[: match.start()].strip()  # A long name has a line of its own.
            shown = line if name else f"{above} {line}"
            cases.append(Case(name or above, decimal(match[2]), match[3], "min", line=shown))
        elif cases:
            cases[-1] = replace(cases[-1], metrics={"throughput": (decimal(match[2]), match[3])})
    return numbered(cases)


def divan(text: str) -> list[Case]:
    """Each benchmark's median time. Its name is its path in the tree."""
    cases, path = [], list[str]()
    for line in lines(text, "│ slowest"):
        if header := _DIVAN_HEADER.fullmatch(line):
            path = [header[1]]
        elif path and (row := _DIVAN_ROW.fullmatch(line)):
            path[len(row[1]) // 3 + 1 :] = [re.sub(rf" +{_DIVAN_TIME.pattern}$", "", row[2])]
            cells = row[3].split("│")
            if cells[1:] and (time := _DIVAN_TIME.fullmatch(cells[1].strip())):
                unit = "min" if time[2] == "m" else time[2]
                cases.append(Case("::".join(path), decimal(time[1]), unit, "min", line=line))
    return numbered(cases)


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
    for line in lines(text, "benchmark name"):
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
    for line in lines(text, " Iterations"):
        if header := _GOOGLE_HEADER.fullmatch(line):
            columns = header[1].replace("UserCounters...", "").split()
        elif columns is not None and (row := _GOOGLE_ROW.search(line)):
            cells = line[row.end() :].split()
            metrics = {"cpu_time": (decimal(row[3]), row[4])}
            named = zip(columns, cells, strict=False) if columns else (c.partition("=")[::2] for c in cells)
            for name, cell in named:
                if counter := _GOOGLE_COUNTER.fullmatch(cell):
                    prefix = f"{counter[2][0].upper()}i" if counter[2] else ""
                    unit = f"{prefix}B/s" if name == "bytes_per_second" else counter[2] + (counter[3] or "")
                    metrics[name] = decimal(counter[1]), unit
            yield Case(line[: row.start()].strip(), decimal(row[1]), row[2], "min", metrics, line)


def _catch_case(name: list[str], time: re.Match[str]) -> Case:
    title = " ".join(name).strip()
    unit = "min" if time[2] == "m" else time[2]
    return Case(title, decimal(time[1]), unit, "min", line=f"{title} {time[0].strip()}")
