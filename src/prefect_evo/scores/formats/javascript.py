"""JavaScript's benchmark tools: Benchmark.js and Vitest."""

import re
from collections.abc import Iterator

from prefect_evo.scores.formats.common import DECIMAL, decimal, field_case, lines, numbered, objects
from prefect_evo.scores.reading import Case

_CYCLE = re.compile(rf" x ({DECIMAL}) ops/sec (?:±|\+/-) ?[\d.]+% \(\d+ runs? sampled\)$")
_VITEST_GROUP = re.compile(r"\s?[\u2713\u221a\u276f\u00d7] (.+)")
_VITEST_ROW = re.compile(rf"· (.+?) ({DECIMAL})(?: {DECIMAL}){{7}} ±[\d.]+% \d+(?: .*)?")


def benchmark_js(text: str) -> list[Case]:
    """Each benchmark's operations a second, from the line that describes it."""
    return numbered(
        Case(line[: match.start()].strip(), decimal(match[1]), "ops/s", "max", line=line)
        for line in (lines(text) if " ops/sec " in text else [])
        if (match := _CYCLE.search(line))
    )


def vitest(text: str) -> list[Case]:
    """Each benchmark's operations a second, from the JSON or the table of `vitest bench`."""
    cases = [
        field_case(f"{group['fullName']} > {record['name']}", record, "hz", "ops/s")
        for report in objects(text, "files")
        if isinstance(report["files"], list)
        for file in report["files"]
        if isinstance(file, dict) and "filepath" in file
        for group in file.get("groups", ())
        for record in group["benchmarks"]
        if "hz" in record
    ]
    # Vitest may print a group's table twice.
    return numbered(cases or {(case.name, case.line): case for case in _vitest_table(text)}.values())


def _vitest_table(text: str) -> Iterator[Case]:
    group = ""
    for line in lines(text) if " hz " in text else []:
        words = " ".join(line.split())
        if heading := _VITEST_GROUP.fullmatch(words):
            group = re.sub(r"(?: \(\d+(?: tests?)?\))?(?: [\d.]+m?s)?$", "", heading[1]) + " > "
        elif row := _VITEST_ROW.fullmatch(words):
            yield Case(group + row[1], decimal(row[2]), "ops/s", "max", line=line)
