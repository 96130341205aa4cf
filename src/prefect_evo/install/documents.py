"""A settings file of any format, with its comments, behind the same three operations."""

import functools
import operator
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import tomlkit
from yaml import YAMLError

from prefect_evo.errors import PevoError
from prefect_evo.install.json_text import JsonText, Keys
from prefect_evo.install.yaml_text import YamlText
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


def parse(path: Path, text: str) -> Document:
    kinds: dict[str, Callable[[str], Document]] = {".toml": TomlText, ".yaml": YamlText}
    try:
        document = kinds.get(path.suffix, JsonText)(text)
        problem = "" if isinstance(document.data(), dict) else "it does not hold a table of settings"
    except (ValueError, YAMLError, RecursionError, tomlkit.exceptions.TOMLKitError) as error:
        # YAML's message goes on to quote the file, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        problem = f"a mistake near line {mark.line + 1}" if mark else one_line(str(error).partition("\n")[0])
    if problem:
        raise PevoError(
            f"{path} cannot be read: {problem}. Nothing was changed.", "correct it, and try again."
        )
    return document
