"""A program as a script that a person can run in the repository's root."""

import itertools
import json
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator

from prefect_evo.hooks.secrets import mask
from prefect_evo.replay.differences import Difference
from prefect_evo.replay.programs import MAPS, MOMENTS, Program, Step, Value, kind_of, renumbered, text_of
from prefect_evo.replay.recording import Recording
from prefect_evo.text import one_line, spelled_out

_MOST_LINES, _LONGEST_LINE = 300, 8000
_OPERATORS = {
    "__getitem__": "{}[{}]",
    "__len__": "len({})",
    "__str__": "str({})",
    "__contains__": "{1} in {0}",
    "__eq__": "{} == {}",
    "__lt__": "{} < {}",
    "__add__": "{} + {}",
    "__mul__": "{} * {}",
}


def example(recording: Recording, program: Program, difference: Difference | None = None) -> str:
    """The script. With a difference, its last line shows that, and comments say what each version gives."""
    steps = renumbered(program)
    if difference and difference.kind in ("result", "error", "wording"):
        steps = steps[: difference.position + 1]
    if recording.language == "command":
        lines, comment = [line for step in steps for line in _command(step)], "#"
        if difference and difference.expression.startswith("cat "):
            lines.append(shlex.join(["cat", difference.expression[4:]]))
    else:
        writer = _Python(recording) if recording.language == "python" else _Node(recording)
        lines, comment = writer.script(steps, difference.expression if difference else ""), writer.comment
    if len(lines) > _MOST_LINES:
        left_out = f"{comment} {len(lines) - _MOST_LINES} more calls are left out here"
        lines = [*lines[: _MOST_LINES // 2], left_out, *lines[-_MOST_LINES // 2 :]]
    lines = [_cut(line, _LONGEST_LINE) for line in lines]
    if difference:
        old, new = contrasted(difference, 600)
        lines += [f"{comment} before: {old}", f"{comment} now:    {new}"]
    return "\n".join(lines)


def contrasted(difference: Difference, length: int) -> tuple[str, str]:
    """What each version gives, on one line, from shortly before the place where they differ."""
    old, new = (_escaped(mask(text)) for text in (difference.old, difference.new))
    start = sum(itertools.takewhile(bool, map(str.__eq__, old, new))) - length // 3
    if start > 0 and max(len(old), len(new)) > length:
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return _cut(old, length), _cut(new, length)


def _escaped(text: str) -> str:
    """A space, or a character that cannot be seen, may be the whole difference."""
    return spelled_out(ascii(text)[1:-1] if re.search(r"[\0-\x1f\x7f-\x9f]", text) else text)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def call_of(recording: Recording, step: Step) -> str:
    """One call, for a sentence."""
    if recording.language == "command":
        return one_line([*_command(step)][-1], 100)
    writer = _Python(recording) if recording.language == "python" else _Node(recording)
    return one_line(f"{step.name}({writer.arguments(step, '')})", 100)


class _Script(ABC):
    comment = declaration = ""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._imports: dict[str, str] = {}
        self._named: list[str] = []
        self._stored: dict[str, str] = {}

    def script(self, steps: Program, expression: str) -> list[str]:
        lines = []
        used = {one for step in steps for one in step.refs} | {*map(int, re.findall(r"\br(\d+)", expression))}
        if not re.search(r"\b[ra]\d+", expression):
            expression = "" if expression == "printed" else f"r{steps[-1].id}"
            used.add(steps[-1].id)
        for step in steps:
            call = self._call(step, self.value(step.on), self.arguments(step, expression))
            lines += self._named
            self._named = []
            line = f"{self.declaration}r{step.id} = {call}" if step.id in used and step.do != "set" else call
            may_raise = len(steps) > 1 and step is not steps[-1] and step.raised
            lines.append(self._repeated(self._guarded(line) if may_raise else line, step.times))
        if expression and steps[-1].do != "set":
            lines.append(self._shown(expression))
        return [*self._start(), *self._imports.values(), *lines]

    def arguments(self, step: Step, expression: str) -> str:
        """Those that the expression names get a variable."""
        words = []
        for slot, value in step.slots.items():
            text, name = self.value(value), f"a{step.id}_{slot}"
            if re.search(rf"\b{name}\b", expression):
                self._named.append(f"{self.declaration}{name} = {text}")
                text = name
            words.append(f"{slot}={text}" if isinstance(slot, str) else text)
        return ", ".join(words)

    def value(self, value: Value) -> str:
        if type(value) is list:
            return f"[{', '.join(map(self.value, value))}]"
        if kind_of(value) not in ("ref", "name"):
            return self._literal(kind_of(value), value["v"] if type(value) is dict else value, value)
        root, *keys = value["v"]
        way = "".join(f".{key}" if isinstance(key, str) else f"[{self.value(key[0])}]" for key in keys)
        return (f"r{root}" if value["t"] == "ref" else self._module(root)) + way

    def _call(self, step: Step, on: str, arguments: str) -> str:
        if step.do == "value":
            return arguments
        if step.do == "get":
            return f"{on}.{step.member}"
        if step.do == "set":
            return f"{on}.{step.member} = {arguments}"
        return f"{on}.{step.member}({arguments})" if step.member else f"{on}({arguments})"

    def _start(self) -> list[str]:
        return []

    @abstractmethod
    def _literal(self, kind: str, content: Value, value: Value) -> str: ...

    @abstractmethod
    def _module(self, name: str) -> str: ...

    @abstractmethod
    def _shown(self, expression: str) -> str: ...

    @abstractmethod
    def _guarded(self, line: str) -> str: ...

    @abstractmethod
    def _repeated(self, line: str, times: int) -> str: ...


class _Python(_Script):
    comment = "#"

    def _start(self) -> list[str]:
        folders = [path.removeprefix("{worktree}/") for path in self._recording.paths if path != "{worktree}"]
        folders = [one for one in folders if "site-packages" not in one and not re.search("test|bench", one)]
        return [f"import sys; sys.path[:0] = {folders}"] if folders else []

    def _call(self, step: Step, on: str, arguments: str) -> str:
        form = _OPERATORS.get(step.member or "", "")
        if not step.options and len(step.args) + 1 == form.count("{"):
            return form.format(on, arguments)
        return super()._call(step, on, arguments)

    def _literal(self, kind: str, content: Value, value: Value) -> str:
        if kind == "dict":
            return "{" + ", ".join(f"{self.value(key)}: {self.value(item)}" for key, item in content) + "}"
        if kind == "tuple":
            return f"({self.value(content)[1:-1]}{',' if len(content) == 1 else ''})"
        if kind in ("set", "frozenset"):
            return f"{kind}({self.value(content)})"
        if kind in ("bytes", "bytearray"):
            return repr(content.encode("latin-1") if kind == "bytes" else bytearray(content, "latin-1"))
        if kind == "BytesIO":
            return f"{self._module('io')}.BytesIO({content.encode('latin-1')!r})"
        if kind in ("StringIO", "Decimal"):
            return f"{self._module('io' if kind == 'StringIO' else 'decimal')}.{kind}({content!a})"
        if kind in MOMENTS:
            return f"{self._module('datetime')}.{kind}({self.value(content)[1:-1]})"
        if kind == "Path":
            return f"{self._module('pathlib')}.Path({content.replace('{worktree}', '.')!a})"
        if kind == "callback":
            return "lambda *args, **options: print(args)"
        if kind == "pickle":
            stored = f"{self._module('base64')}.b64decode({content!r})"
            name = self._stored.setdefault(stored, f"stored{len(self._stored)}")
            self._imports[name] = (
                f"{name} = {self._module('pickle')}.loads({stored})  # {one_line(value.get('text', ''))}"
            )
            return f"{name}[{value['at']}]" if "at" in value else name
        return f"float({content!r})" if kind == "number" else ascii(content)

    def _module(self, name: str) -> str:
        self._imports[name] = f"import {name}"
        return name

    def _shown(self, expression: str) -> str:
        return f"print(repr({expression}))"

    def _guarded(self, line: str) -> str:
        return f"with {self._module('contextlib')}.suppress(Exception): {line}"

    def _repeated(self, line: str, times: int) -> str:
        return f"for _ in range({times}): {line}" if times > 1 else line


class _Node(_Script):
    comment, declaration = "//", "var "

    def _call(self, step: Step, on: str, arguments: str) -> str:
        call = super()._call(step, on, arguments)
        return f"new {call}" if step.do == "new" else call

    def _literal(self, kind: str, content: Value, value: Value) -> str:
        if kind == "dict":
            return "{" + ", ".join(f"{self._key(key)}: {self.value(item)}" for key, item in content) + "}"
        if kind in ("Buffer", "Uint8Array"):
            buffer = f'Buffer.from({json.dumps(content)}, "latin1")'
            return buffer if kind == "Buffer" else f"new Uint8Array({buffer})"
        if kind == "RegExp":
            return f"new RegExp({self.value(content)[1:-1]})"
        if kind in (*MAPS, "Set", "Date") or kind.endswith("Array"):
            return f"new {kind}({self.value(content)})"
        if kind == "number":
            return str({"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(content, content))
        words = {"undefined": "undefined", "bigint": f"{content}n", "callback": content or "console.log"}
        return str(words[kind]) if kind in words else json.dumps(content)

    def _key(self, key: Value) -> str:
        return f"[{self.value(key)}]" if key == "__proto__" else self.value(key)

    def _module(self, name: str) -> str:
        variable = "lib" + re.sub(r"\W", "_", name).title().replace("_", "")
        self._imports[name] = f"const {variable} = require({json.dumps(f'./{name}')})"
        return variable

    def _shown(self, expression: str) -> str:
        return f"console.dir({expression.replace(' is ', ' === ')}, {{depth: null}})"

    def _guarded(self, line: str) -> str:
        return f"try {{ {line} }} catch {{}}"

    def _repeated(self, line: str, times: int) -> str:
        return f"for (let i = 0; i < {times}; i++) {line}" if times > 1 else line


def _command(step: Step) -> Iterator[str]:
    words = [*step.on]
    for value in step.args:
        if kind_of(value) == "file":
            yield f"{_printed(value)} > {shlex.quote(value['name'])}"
            words.append(value.get("prefix", "") + value["name"])
        else:
            words.append(str(value))
    stdin = f"{_printed(step.options['stdin'])} | " if "stdin" in step.options else ""
    yield stdin + shlex.join(words)


def _printed(value: Value) -> str:
    escaped = re.sub(r"[^ -$&(-\[\]-~]", lambda found: f"\\{ord(found[0]):03o}", text_of(value) or "")
    return "printf -- '" + escaped.replace("\\012", "\\n") + "'"
