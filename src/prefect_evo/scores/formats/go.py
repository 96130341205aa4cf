"""The output of `go test -bench`."""

import re
from collections import defaultdict
from dataclasses import replace

from prefect_evo.scores.figures import number
from prefect_evo.scores.formats.common import lines, objects
from prefect_evo.scores.reading import Case
from prefect_evo.units import goal_of

_NAME = re.compile(r"Benchmark(?![a-z])[^\s:]\S*|Benchmark(?=\s*\t)")
_RESULT = re.compile(r"\d+((?: (?:-?[\d.]+(?:e[-+]?\d+)?|NaN|[-+]Inf) [^\s\d]\S*)+)")
_METRIC_NAMES = {"B/op": "bytes", "allocs/op": "allocations", "MB/s": "throughput"}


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
        elif start := _NAME.match(line):
            name, rest = start[0], line[start.end() :]
        elif not re.match(r" *\d+\t", line):  # What a benchmark prints comes between its name and its result.
            continue
        result = _RESULT.fullmatch(" ".join(rest.split()))
        if name and result and ("/op" in rest or "\t" in rest):
            found.append(
                (package, _case(name, result[1].split(), line if rest != line else f"{name} {line}"))
            )
            name = ""
    packages = defaultdict(set)
    for package, case in found:
        packages[case.name].add(package)
    suffix = _processors(set(packages))
    return [
        replace(
            case,
            name=(f"{package}." if len(packages[case.name]) > 1 else "") + case.name.removesuffix(suffix),
        )
        for package, case in found
    ]


def _case(name: str, words: list[str], line: str) -> Case:
    figures = dict(zip(words[1::2], words[::2], strict=True))
    unit = "ns/op" if "ns/op" in figures else next(iter(figures))
    value = number(figures.pop(unit), f"the case {name}")
    metrics = {_METRIC_NAMES.get(other, other): (float(text), other) for other, text in figures.items()}
    return Case(name, value, unit, goal_of(unit), metrics, line)


def _processors(names: set[str]) -> str:
    """The `-8` that ends each name on a machine with 8 cores. Several, as from `-cpu 1,8`, are cases."""
    # A sub-benchmark's own name may end in such a number, but a function's cannot.
    telling = [name for name in names if "/" not in name]
    endings = {match[0] if (match := re.search(r"-\d{1,3}$", name)) else "" for name in telling or names}
    if telling:
        endings.discard("")
    suffix = endings.pop() if len(endings) == 1 else ""
    return suffix if len({name.removesuffix(suffix) for name in names}) == len(names) else ""
