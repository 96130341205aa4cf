"""A settings file of any format, with its comments, behind the same three operations."""

import functools
import io
import operator
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import tomlkit
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from prefect_evo.core.errors import PevoError
from prefect_evo.core.install.json_text import JsonText, Keys
from prefect_evo.core.text import one_line


class Document(Protocol):
    @property
    def text(self) -> str: ...

    def data(self) -> Any: ...

    def add(self, keys: Keys, key: str | None, value: Any) -> None: ...

    def remove(self, keys: Keys) -> None: ...


class _Tree:
    """For libraries whose documents behave as tables and lists."""

    root: Any

    def add(self, keys: Keys, key: str | None, value: Any) -> None:
        container = functools.reduce(operator.getitem, keys, self.root)
        if key is None:
            container.append(value)
        else:
            container[key] = value

    def remove(self, keys: Keys) -> None:
        del functools.reduce(operator.getitem, keys[:-1], self.root)[keys[-1]]


class _Toml(_Tree):
    def __init__(self, text: str) -> None:
        self.root = tomlkit.parse(text)

    @property
    def text(self) -> str:
        return tomlkit.dumps(self.root)

    def data(self) -> Any:
        return tomllib.loads(self.text)


class _Yaml(_Tree):
    def __init__(self, text: str) -> None:
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 2**20
        _, indent, offset = load_yaml_guess_indent(text)
        if offset:
            self._yaml.indent(sequence=indent, offset=offset)
        self.root = self._yaml.load(text)
        self._comments = ""
        if self.root is None:  # The library drops the comments of a file that has nothing else.
            self.root, self._comments = {}, text and text.removesuffix("\n") + "\n"

    @property
    def text(self) -> str:
        self._yaml.dump(self.root, stream := io.StringIO())
        return self._comments + ("" if stream.getvalue() == "{}\n" else stream.getvalue())

    def data(self) -> Any:
        return YAML(typ="safe").load(self.text) or {}


def parse(path: Path, text: str) -> Document:
    kinds: dict[str, Callable[[str], Document]] = {".toml": _Toml, ".yaml": _Yaml}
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
