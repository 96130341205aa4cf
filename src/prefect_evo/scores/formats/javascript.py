"""JavaScript's benchmark tools: Benchmark.js, Vitest, tinybench and mitata."""

import re
from collections.abc import Iterator

from prefect_evo.scores.formats import DECIMAL, TIME_UNIT, decimal, field_case, lines, numbered, objects
from prefect_evo.scores.reading import Case

_BENCHMARK_JS_LINE = re.compile(rf" x ({DECIMAL}) ops/sec (?:±|\+/-) ?[\d.]+% \(\d+ runs? sampled\)$")
_VITEST_GROUP = re.compile(r"\s?[\u2713\u221a\u276f\u00d7] (?:\|bench\| )?(.+)")
_VITEST_ROW = re.compile(rf"(?:· )?(.+?) ({DECIMAL})(?: {DECIMAL}){{7}} ±[\d.]+% \d+(?: .*)?")
_TINYBENCH_RATE = re.compile(r"ops/sec|Throughput (avg|average) \(ops/s\)")
_MITATA_ROW = re.compile(rf"(\S.*?) +({DECIMAL}) +({TIME_UNIT}|m)/iter\b.*")


def benchmark_js(text: str) -> list[Case]:
    """Each benchmark's operations a second, from the line that describes it."""
    return numbered(
        Case(line[: match.start()].strip(), decimal(match[1]), "ops/s", "max", line=line)
        for line in lines(text, " ops/sec ")
        if (match := _BENCHMARK_JS_LINE.search(line))
    )


def vitest(text: str) -> list[Case]:
    """Each benchmark's operations a second, from the JSON or the table of `vitest bench`."""
    cases = [*_vitest_files(text), *_vitest_results(text)]
    # Vitest may print a group's table twice.
    return numbered(cases or {(case.name, case.line): case for case in _vitest_table(text)}.values())


def tinybench(text: str) -> list[Case]:
    """Each task's operations a second, from `console.table(bench.table())`."""
    cases = []
    name_at = rate_at = None
    for line in lines(text, "(index)"):
        cells = [cell.strip(" '\"`") for cell in line.strip("│ ").split("│")]
        if cells[0] == "(index)":
            name_at = next((at for at, cell in enumerate(cells) if cell.lower() == "task name"), None)
            rate_at = next((at for at, cell in enumerate(cells) if _TINYBENCH_RATE.fullmatch(cell)), None)
        if not (name_at and rate_at and len(cells) > max(name_at, rate_at)):
            continue
        if rate := re.match(DECIMAL, cells[rate_at]):
            cases.append(Case(cells[name_at], decimal(rate[0]), "ops/s", "max", line=line))
    return numbered(cases)


def mitata(text: str) -> list[Case]:
    """Each benchmark's mean time, from the JSON or the table."""
    cases = [
        field_case(run["name"], run["stats"], "avg", "ns")
        for report in objects(text, "layout", "benchmarks")
        for benchmark in report["benchmarks"]
        for run in benchmark["runs"]
        if run.get("stats")
    ]
    if cases:
        return numbered(cases)
    for line in lines(text, "(min … max)"):
        if row := _MITATA_ROW.fullmatch(line.replace("'", ",") if re.search(r"\d'\d", line) else line):
            cases.append(Case(row[1], decimal(row[2]), "min" if row[3] == "m" else row[3], "min", line=line))
    return numbered(cases)


def _vitest_files(text: str) -> Iterator[Case]:
    """The report of `--outputJson`, up to Vitest 4."""
    for report in objects(text, "files"):
        for file in report["files"] if isinstance(report["files"], list) else ():
            groups = file.get("groups", ()) if isinstance(file, dict) and "filepath" in file else ()
            for group in groups:
                for record in (one for one in group["benchmarks"] if "hz" in one):
                    yield field_case(f"{group['fullName']} > {record['name']}", record, "hz", "ops/s")


def _vitest_results(text: str) -> Iterator[Case]:
    """The report of `--reporter=json`, from Vitest 5 on."""
    files = (file for report in objects(text, "testResults") for file in report["testResults"])
    for test in (test for file in files for test in file.get("assertionResults", ())):
        for task in (task for group in test.get("benchmarks", ()) for task in group["tasks"]):
            yield field_case(f"{test['fullName']} > {task['name']}", task["throughput"], "mean", "ops/s")


def _vitest_table(text: str) -> Iterator[Case]:
    group = ""
    for line in lines(text, " hz "):
        words = " ".join(line.split())
        if heading := _VITEST_GROUP.fullmatch(words):
            group = re.sub(r"(?: \(\d+(?: tests?)?\))?(?: [\d.]+m?s)?$", "", heading[1]) + " > "
        elif row := _VITEST_ROW.fullmatch(words):
            yield Case(group + row[1], decimal(row[2]), "ops/s", "max", line=line)
