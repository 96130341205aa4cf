"""A project's committed files, read as little as it takes."""

import contextlib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property
from posixpath import dirname, splitext
from typing import Any

from prefect_evo.paths import is_peripheral, is_source
from prefect_evo.text import decoded

MOST_FILES = 40
"""How many files are read in search of one tool."""
_MOST_BYTES = 200_000
_FOREIGN = re.compile(r"(^|/)(node_modules|vendor|third[_-]?party|extern(al)?|site-packages|\.venv)/")
_LIKELY = re.compile("bench|perf|speed|timing", re.IGNORECASE)
_CI = r"^\.github/workflows/.*\.ya?ml$|^\.(gitlab-ci|travis)\.yml$|^\.circleci/config\.yml$"


class Project:
    """Each file is read at most once. It also knows which of them a tool's suggestion already covers."""

    def __init__(self, files: Collection[str], read: Callable[[list[str]], list[bytes]]) -> None:
        own = (path for path in files if not _FOREIGN.search(path))
        likeliest_first = sorted(own, key=lambda path: (not _LIKELY.search(path), path.count("/"), path))
        self.files = dict.fromkeys(likeliest_first)
        self.covered: set[str] = set()
        self._read = read
        self._texts: dict[str, str] = {}

    def named(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).search, self.files))

    def text(self, path: str) -> str:
        return self._load([path])[path] if path in self.files else ""

    def data(self, path: str) -> dict[str, Any]:
        """A file of JSON or TOML. Empty if it is missing or cannot be read."""
        with contextlib.suppress(ValueError, RecursionError):
            found = (json.loads if path.endswith(".json") else tomllib.loads)(self.text(path))
            return found if isinstance(found, dict) else {}
        return {}

    def containing(self, pattern: str, content: str) -> list[str]:
        """Of the likeliest files with such a path, those with such content."""
        texts = self._load(self.named(pattern)[:MOST_FILES])
        return [path for path, text in texts.items() if re.search(content, text, re.MULTILINE)]

    def nearest(self, path: str, name: str) -> str | None:
        """The closest folder above a path that has a file of this name, as a prefix for paths."""
        while path:
            path = dirname(path)
            if (prefix := path and f"{path}/") + name in self.files:
                return prefix
        return None

    @cached_property
    def name(self) -> str:
        """What its manifest calls it, without a scope."""
        places = (
            table(self.data("pyproject.toml"), "project"),
            table(self.data("pyproject.toml"), "tool", "poetry"),
            self.data("package.json"),
            table(self.data("Cargo.toml"), "package"),
        )
        return str(next((one["name"] for one in places if "name" in one), "")).rpartition("/")[2]

    @cached_property
    def main_suffix(self) -> str:
        sources = (path for path in self.files if is_source(path) and not is_peripheral(path))
        suffixes = Counter(splitext(path)[1] for path in sources if not path.endswith(".sh"))
        return suffixes.most_common(1)[0][0] if suffixes else ""

    @cached_property
    def ci_files(self) -> list[str]:
        """Those that test or benchmark, by their names."""
        return [
            path for path in self.named(_CI) if re.search(r"(?i)test|ci|main|bench|python|travis", path[8:])
        ]

    @cached_property
    def make_rules(self) -> dict[str, tuple[str, str]]:
        """Each target's prerequisites and recipe."""
        text = self.text("Makefile").replace("\\\n", " ")
        rules = re.findall(r"^(\w[\w-]*) *:(?![=:])([^#\n]*).*((?:\n\t.*)*)", text, re.MULTILINE)
        return {name: (needs.replace("|", "").strip(), recipe) for name, needs, recipe in rules}

    def scripts(self) -> dict[str, str]:
        return {name: str(body) for name, body in table(self.data("package.json"), "scripts").items()}

    def _load(self, paths: list[str]) -> dict[str, str]:
        if unread := [path for path in paths if path not in self._texts]:
            for path, data in zip(unread, self._read(unread), strict=True):
                self._texts[path] = decoded(data[:_MOST_BYTES])
        return {path: self._texts[path] for path in paths}


def table(data: Any, *keys: str) -> dict[str, Any]:
    """A nested table of a manifest. Empty if it is missing, or is something else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def texts(data: Any) -> list[str]:
    """The strings of a manifest's list."""
    return [one for one in data if isinstance(one, str)] if isinstance(data, list) else []
