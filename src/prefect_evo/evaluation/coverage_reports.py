"""Reading the coverage reports that a project's own tools write: LCOV, Cobertura and Go's."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from prefect_evo.text import decoded

Hit = tuple[str, int, bool]
"""A file as the report names it, a line of code in it, and whether that ran."""
_GO_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ [1-9]\d* (\d+)\s*$", re.MULTILINE)
_LONGEST_BLOCK = 10_000


def by_file(hits: Sequence[Hit], files: list[str]) -> defaultdict[str, dict[int, bool]]:
    """For each of the repository's files: its lines of code, each with whether it ran."""
    paths = {name: path_named(name, files) for name in {name for name, _, _ in hits}}
    known = defaultdict[str, dict[int, bool]](dict)
    for name, line, ran in hits:
        if path := paths[name]:
            known[path][line] = ran or known[path].get(line, False)
    return known


def hits_in(report: bytes) -> list[Hit]:
    """Read LCOV, Cobertura or Go's cover profile. Nothing for a file of another kind."""
    text = decoded(report).lstrip()
    reader = _go if text.startswith("mode:") else _cobertura if text.startswith("<") else _lcov
    with contextlib.suppress(ValueError, KeyError, ElementTree.ParseError):
        return [(name.replace("\\", "/"), line, ran) for name, line, ran in reader(text)]
    return []


def _lcov(text: str) -> Iterator[Hit]:
    name = ""
    for line in text.splitlines():
        kind, _, rest = line.strip().partition(":")
        if kind == "SF":
            name = rest
        elif kind == "DA" and name:
            number, hits, *_ = rest.split(",")
            yield name, int(number), float(hits) > 0


def _cobertura(text: str) -> Iterator[Hit]:
    for unit in ElementTree.fromstring(text).iter("class"):
        for line in unit.iter("line"):
            yield unit.attrib["filename"], int(line.attrib["number"]), float(line.attrib["hits"]) > 0


def _go(text: str) -> Iterator[Hit]:
    for name, first, last, hits in _GO_BLOCK.findall(text):
        for number in range(int(first), int(last) + 1)[:_LONGEST_BLOCK]:
            yield name, number, int(hits) > 0


def path_named(name: str, paths: list[str]) -> str | None:
    """The one of the repository's paths that a report means. It may add a prefix, or leave one out."""
    name = f"/{name.removeprefix('./').lstrip('/')}"
    if whole := [path for path in paths if name.endswith(f"/{path}")]:
        return max(whole, key=len)
    longer = [path for path in paths if f"/{path}".endswith(name)]
    return longer[0] if len(longer) == 1 else None
