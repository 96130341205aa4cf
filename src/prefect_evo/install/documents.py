"""A settings file of any format, with its comments, behind the same three operations."""

import functools
import json
import operator
import re
import textwrap
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import tomlkit
import yaml

from prefect_evo.errors import PevoError
from prefect_evo.install.json_text import JsonText, Keys
from prefect_evo.text import one_line


class Document(Protocol):
    @property
    def text(self) -> str: ...

    def data(self) -> Any: ...

    def add(self, keys: Keys, key: str | None, value: Any) -> None: ...

    def remove(self, keys: Keys) -> None: ...


class TomlText:
    def __init__(self, text: str) -> None:
        self._root: Any = tomlkit.parse(text)

    @property
    def text(self) -> str:
        return tomlkit.dumps(self._root)

    def data(self) -> Any:
        return tomllib.loads(self.text)

    def add(self, keys: Keys, key: str | None, value: Any) -> None:
        container = functools.reduce(operator.getitem, keys, self._root)
        if key is None:
            container.append(value)
        else:
            container[key] = value

    def remove(self, keys: Keys) -> None:
        del functools.reduce(operator.getitem, keys[:-1], self._root)[keys[-1]]


class YamlText:
    """Libraries that keep YAML's comments still change its spacing and spelling."""

    def __init__(self, text: str) -> None:
        self.text = text

    def data(self) -> Any:
        return {} if (data := yaml.safe_load(self.text)) is None else data

    def add(self, keys: Keys, key: str | None, value: Any) -> None:
        node, item = self._find(keys)[1], [value] if key is None else {key: value}
        if getattr(node, "flow_style", False):
            at, new = node.start_mark.index + 1, json.dumps(item)[1:-1] + (", " if node.value else "")
        elif keys:  # Where a block starts is certain, where it ends is not.
            column = node.start_mark.column
            at, new = node.start_mark.index - column, textwrap.indent(yaml.safe_dump(item), " " * column)
        else:
            if self.text and not self.text.endswith("\n"):
                self.text += "\n"
            at, new = len(self.text), yaml.safe_dump(item)
        self.text = self.text[:at] + new + self.text[at:]

    def remove(self, keys: Keys) -> None:
        first, last = self._find(keys)
        while isinstance(last, yaml.CollectionNode) and not last.flow_style:
            last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
        before, after = self.text[: first.start_mark.index], self.text[last.end_mark.index :]
        if self._find(keys[:-1])[1].flow_style:
            self.text = before + re.sub(r"\A\s*, ?", "", after)
        else:
            self.text = before[: before.rfind("\n") + 1] + after.partition("\n")[2]

    def _find(self, keys: Keys) -> tuple[Any, Any]:
        """The node that starts an entry, and that of its value."""
        node: Any = yaml.compose(self.text, yaml.SafeLoader)
        first = node
        for key in keys:
            if isinstance(key, int):
                first = node = node.value[key]
            else:
                first, node = next(pair for pair in reversed(node.value) if pair[0].value == key)
        return first, node


def parse(path: Path, text: str) -> Document:
    kinds: dict[str, Callable[[str], Document]] = {".toml": TomlText, ".yaml": YamlText}
    try:
        document = kinds.get(path.suffix, JsonText)(text)
        problem = "" if isinstance(document.data(), dict) else "it does not hold a table of settings"
    except (ValueError, yaml.YAMLError, RecursionError, tomlkit.exceptions.TOMLKitError) as error:
        # YAML's message goes on to quote the file, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        problem = f"a mistake near line {mark.line + 1}" if mark else one_line(str(error).partition("\n")[0])
    if problem:
        fix = "correct it, and try again."
        raise PevoError(f"{path} cannot be read: {problem}. Nothing was changed.", fix)
    return document
