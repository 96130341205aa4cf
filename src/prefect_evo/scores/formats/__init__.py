"""What the built-in score formats share. Each is one function, named after its benchmark tool."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from prefect_evo.scores.figures import number
from prefect_evo.scores.reading import Case
from prefect_evo.units import goal_of

DECIMAL = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?"
"""A number from a tool that always groups by commas and marks decimals by a point."""
TIME_UNIT = r"(?:[pnu\u00b5\u03bcm]?s)"

_LONGEST_LINE = 2000
_MOST_FALSE_STARTS = 500
_JSON_START = re.compile(r'^(?=\{\s{0,99}"|\[\s{0,99}\{)', re.MULTILINE)


def lines(text: str, sign: str = "") -> list[str]:
    """The lines of a text that has a tool's `sign` in it. One that is too long for a report is left empty."""
    if sign not in text:
        return []
    return [line if len(line) <= _LONGEST_LINE else "" for line in map(str.rstrip, text.splitlines())]


def decimal(text: str) -> float:
    """The value of a `DECIMAL`."""
    return float(text.replace(",", ""))


def objects(text: str, *keys: str) -> Iterator[dict[str, Any]]:
    """The JSON objects with these keys that start a line, alone or in a list, among any other output."""
    for document in _documents(text):
        for item in document if isinstance(document, list) else [document]:
            if isinstance(item, dict) and all(key in item for key in keys):
                yield item


def field_case(
    name: str, record: dict[str, Any], key: str, unit: str, metrics: Mapping[str, tuple[float, str]] = {}
) -> Case:
    """A case whose value is a field of a JSON record, with a line that says which."""
    value = number(record[key], f'"{key}" of the case {name}')
    return Case(name, value, unit, goal_of(unit), metrics, f'{name}: "{key}": {value!r}')


def numbered(cases: Iterable[Case]) -> list[Case]:
    """Tell apart different cases that a tool gave one name: the second is `NAME #2`."""
    seen: Counter[str] = Counter()
    found = []
    for case in cases:
        seen[case.name] += 1
        found.append(replace(case, name=f"{case.name} #{seen[case.name]}") if seen[case.name] > 1 else case)
    return found


@lru_cache(maxsize=2)  # Each reader asks about the same two streams.
def _documents(text: str) -> tuple[Any, ...]:
    text, decoder = text.lstrip(), json.JSONDecoder()
    found, position, false_starts = [], 0, 0
    while false_starts < _MOST_FALSE_STARTS and (start := _JSON_START.search(text, position)):
        try:
            document, position = decoder.raw_decode(text, start.start())
            found.append(document)
        except (ValueError, RecursionError):
            position, false_starts = start.start() + 1, false_starts + 1
    return tuple(found)
