"""Constants marked for the tuner: a value, then a comment with `pevo-tune:` and what it may be."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prefect_evo.errors import PevoError
from prefect_evo.scope import open_lines
from prefect_evo.text import one_line

Value = int | float | str

_MARKER = re.compile(r"pevo[-_]tune\s*:(?P<space>.*?)(?:\*/|-->|\*\)|#\}|$)", re.IGNORECASE)
_NUMBER = r"[-+]?(?:\d[\d_]*(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NAME = r"[A-Za-z_][\w.-]*"
_RANGE = re.compile(
    rf"(?P<low>{_NUMBER})\s*\.\.\s*(?P<high>{_NUMBER})(?:,?\s+(?:(?P<log>log)|step\s+(?P<step>{_NUMBER})))?",
    re.IGNORECASE,
)
# A sign belongs to the number only where no operand stands before it.
_LITERAL = re.compile(rf"(?:(?<![\w.)\]])|(?<=[)\]])(?![-+])){_NUMBER}(?=[fFuUlL]*(?![\w.]))")
_CHOICE = re.compile(r"""(?:"[^"]*"|'[^']*'|[^|])+""")
_FORMS = 'write it as `size = 8  # pevo-tune: 1..64`, `1e-5..1e-1 log`, `0..100 step 5` or `"a" | "b"`.'


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    whole: bool
    log: bool
    step: float | None


@dataclass(frozen=True)
class Constant:
    key: str
    """Stays the same when its value changes or its line moves."""
    label: str
    line: int
    span: tuple[int, int]
    value: Value
    space: Range | tuple[str, ...]


def find_constants(path: str, content: bytes) -> list[Constant]:
    constants, seen = [], Counter[str]()
    for number, (line, free) in enumerate(zip(_lines(content), open_lines(content), strict=True)):
        if free and (marker := _MARKER.search(line.rstrip("\r\n"))):
            try:
                space, span, value = _parse(line[: marker.start()], marker["space"].strip())
            except ValueError as problem:
                cause = f"The pevo-tune marker at {path}:{number + 1} cannot be used: {problem}."
                raise PevoError(cause, _FORMS) from None
            before = one_line(line[: span[0]])
            seen[before] += 1
            names = re.findall(rf"({_NAME})\W*[=:]", before) or re.findall(_NAME, before)
            label = names[-1] if names else f"{path}:{number + 1}"
            constants.append(Constant(f"{path}:{before}:{seen[before]}", label, number, span, value, space))
    return constants


def with_values(path: str, content: bytes, values: Mapping[str, Value]) -> bytes:
    """The same bytes, but for the constants that differ from `values`."""
    lines = list(_lines(content))
    for constant in find_constants(path, content):
        if (value := values.get(constant.key, constant.value)) != constant.value:
            line, (start, end) = lines[constant.line], constant.span
            lines[constant.line] = line[:start] + spell(value) + line[end:]
    return "".join(lines).encode(errors="surrogateescape")


def spell(value: Value) -> str:
    """YAML reads 1e-05 as text, and 1.0e-05 as a number."""
    return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value)) if isinstance(value, float) else str(value)


def _lines(content: bytes) -> Iterator[str]:
    return (line.decode(errors="surrogateescape") for line in content.splitlines(keepends=True))


def _parse(code: str, text: str) -> tuple[Range | tuple[str, ...], tuple[int, int], Value]:
    if "|" in text:
        choices = tuple(dict.fromkeys(filter(None, map(str.strip, _CHOICE.findall(text)))))
        pattern = "|".join(map(re.escape, sorted(choices, key=len, reverse=True)))
        if len(choices) < 2 or not (found := list(re.finditer(rf"(?<![\w.])(?:{pattern})(?!\.?\w)", code))):
            raise ValueError("it needs two choices or more, and one of them on the line before it")
        return choices, found[-1].span(), found[-1][0]
    if not (bounds := _RANGE.fullmatch(text)):
        raise ValueError(f"{one_line(text, 60)!r} is neither a range nor a list of choices")
    if not (literals := list(_LITERAL.finditer(code))):
        raise ValueError("there is no number before it on the line")
    spelt = [part for part in (literals[-1][0], bounds["low"], bounds["high"], bounds["step"]) if part]
    whole = not re.search("[.eE]", "".join(spelt))
    value, low, high, *step = (int(part) if whole else float(part) for part in spelt)
    if not -math.inf < low < high < math.inf:
        raise ValueError("its range must go from a lower number to a higher one")
    if (bounds["log"] and low <= 0) or (step and not 0 < step[0] <= high - low):
        raise ValueError("a log range must start above zero, and a step must be above zero and fit the range")
    return Range(low, high, whole, bool(bounds["log"]), step[0] if step else None), literals[-1].span(), value
