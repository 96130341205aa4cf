"""Editing YAML in place. Libraries that keep its comments still change its spacing and spelling."""

import json
import re
import textwrap
from typing import Any

import yaml

from prefect_evo.install.json_text import Keys


class YamlText:
    def __init__(self, text: str) -> None:
        self.text = text

    def data(self) -> Any:
        return {} if (data := yaml.safe_load(self.text)) is None else data

    def add(self, keys: Keys, key: str | None, value: Any) -> None:
        node, item = self._find(keys)[1], [value] if key is None else {key: value}
        if getattr(node, "flow_style", False):
            at, new = node.start_mark.index + 1, json.dumps(item)[1:-1] + ", " * bool(node.value)
        elif keys:  # Where a block starts is certain, where it ends is not.
            column = node.start_mark.column
            at, new = node.start_mark.index - column, textwrap.indent(yaml.safe_dump(item), " " * column)
        else:
            at, new = len(self.text), "\n" * bool(self.text.rpartition("\n")[2]) + yaml.safe_dump(item)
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
