"""A settings file of any format, with its comments, behind the same three operations."""

import copy
import functools
import json
import operator
import re
import textwrap
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import json5
import tomlkit
import yaml

from prefect_evo.errors import PevoError
from prefect_evo.text import one_line

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|(?P<token>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}\[\]:,]|[^\s{}\[\]:,/]+)""", re.S
)
_parsed = functools.lru_cache(4)(json5.loads)  # It is slow, and each entry asks for the same text.
Keys = tuple[str | int, ...]


@dataclass
class _Node:
    """A value's place in the text. `start` is that of its key, if it has one."""

    start: int
    end: int
    key: str | int = 0
    opening: int = 0
    comma: int | None = None
    children: list["_Node"] = field(default_factory=list)


class JsonText:
    """JSON, with or without comments. All other text stays as it is."""

    def __init__(self, text: str) -> None:
        self.text = text if text.strip() else "{}\n"

    def data(self) -> Any:
        return copy.deepcopy(_parsed(self.text))

    def add(self, keys: Keys, key: str | None, value: Any) -> None:
        """To the object at `keys` or, without a key, to the list there."""
        node, text = self._find(keys), self.text
        outer = self._indent_at(node.opening)
        unit = re.search(r"\n([ \t]+)\S", text)
        step = unit[1] if unit else "  "
        last = node.children[-1] if node.children else None
        inner = outer + step
        if last and "\n" in text[node.opening : last.start]:
            inner = self._indent_at(last.start)
        entry = json.dumps(value, indent=step, ensure_ascii=False)
        if key is not None:
            entry = f"{json.dumps(key)}: {entry}"
        entry = f"\n{entry}".replace("\n", f"\n{inner}")
        # It goes after any comment, and before the white space that leads up to the bracket.
        at = len(text[: node.end - 1].rstrip())
        closing = "" if "\n" in text[at : node.end] else f"\n{outer}"
        trailing = "," if last and last.comma else ""
        self.text = f"{text[:at]}{entry}{trailing}{closing}{text[at:]}"
        if last and not last.comma:
            self.text = f"{self.text[: last.end]},{self.text[last.end :]}"

    def remove(self, keys: Keys) -> None:
        siblings, node = self._find(keys[:-1]).children, self._find(keys)
        before = self.text[: node.start]
        # After a line comment, the break must stay unless another follows.
        alone = re.match(r"[ \t]*,?[ \t]*\n", self.text[node.end :])
        spans = [(len(before.rstrip() if alone else before), node.end)]
        if comma := node.comma or (siblings[-2].comma if len(siblings) > 1 else None):
            spans.append((comma, comma + 1))
        for start, end in sorted(spans, reverse=True):
            self.text = self.text[:start] + self.text[end:]

    def _indent_at(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip())]

    def _find(self, keys: Keys) -> _Node:
        tokens = (match for match in _TOKEN.finditer(self.text) if match["token"])
        node = _value(next(tokens), tokens)
        for key in keys:  # Of two equal keys, the last counts.
            node = next(child for child in reversed(node.children) if child.key == key)
        return node


def _value(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Node:
    """The text is known to be valid."""
    node = _Node(first.start(), first.end(), opening=first.start())
    if first[0] not in ("{", "["):
        return node
    while (token := next(tokens))[0] not in ("}", "]"):
        if token[0] == ",":
            node.children[-1].comma = token.start()
        elif first[0] == "[":
            node.children.append(_value(token, tokens))
            node.children[-1].key = len(node.children) - 1
        else:
            next(tokens)
            node.children.append(child := _value(next(tokens), tokens))
            child.start, child.key = token.start(), next(iter(json5.loads(f"{{{token[0]}: 0}}")))
    node.end = token.end()
    return node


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


Document = JsonText | TomlText | YamlText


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
