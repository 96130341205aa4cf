"""Units of time, size and count, rates of them, and converting between them.

No units library fits. Pint takes 0.7 s to import and build its registry, and every `pevo run` would pay
that. QuantiPhy is light, but reads `1 min` as a milli-inch and `3 pages` as pico-ages.
"""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Literal, NamedTuple

Goal = Literal["min", "max"]


def _spellings(scales: Mapping[str, Fraction | int]) -> dict[str, Fraction]:
    return {word: Fraction(scale) for words, scale in scales.items() for word in words.split()}


_TIMES = _spellings(
    {
        "ps psec picosecond": Fraction(1, 10**12),
        "ns nsec nano nanosec nanosecond": Fraction(1, 10**9),
        "us usec \u03bcs \u03bcsec micro microsec microsecond": Fraction(1, 10**6),
        "ms msec milli millisec millisecond": Fraction(1, 10**3),
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "d day": 86400,
        "week": 604800,
    }
)
_SIZES = _spellings(
    {
        "b byte": 1,
        "kb kbyte kilobyte": 10**3,
        "mb mbyte megabyte": 10**6,
        "gb gbyte gigabyte": 10**9,
        "tb tbyte terabyte": 10**12,
        "kib kibibyte": 2**10,
        "mib mebibyte": 2**20,
        "gib gibibyte": 2**30,
        "tib tebibyte": 2**40,
    }
)
_MULTIPLES = _spellings({"k K thousand": 10**3, "M million": 10**6, "G billion": 10**9, "T": 10**12})
_MULTIPLES |= _spellings({"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40})
_OPERATIONS = {"op", "operation", "it", "iter", "iteration", "loop", "call"}
_COUNTED = re.compile(
    "allocation|cycle|element|event|flop|frame|instruction|item|key|line|message|node|query|record|request"
    "|row|sample|step|token|tx"
)
_ABBREVIATED = {"alloc": "allocation", "elem": "element", "msg": "message", "req": "request", "tok": "token"}
_SYMBOL = re.compile(
    r"[%\u00d7]|(?![A-Z]?[a-z]{2,}$)[^\W\d_]{3}|[^\W\d_]{1,2}|[fqrt]ps|bp[bc]|deg|[km]ph|pct|ppm|rpm"
    r"|(?:nano|micro|milli|kilo|mega|giga)\w+|percent"
)
_SHORT_WORDS = re.compile(
    "a|an|and|all|as|at|avg|bad|but|by|cpu|for|gpu|if|in|is|low|max|new|no|not|now|of|off|ok|old|on|or|out"
    "|per|run|so|the|to|top|up|via|vs|was|yes",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?) ?(.*)")

_TIME, _SIZE, _NUMBER, _COUNT_OF = "<time>", "<size>", "<number>", "<count of>"


class _Unit(NamedTuple):
    kind: str
    per: tuple[str, ...]
    scale: Fraction


def convert(value: float, unit: str, to: str) -> float | None:
    """The value in another unit, or None if the two do not measure the same thing."""
    if unit == to:
        return value
    old, new = _parse(unit), _parse(to)
    kinds = {old.kind, new.kind}
    counts = _NUMBER in kinds and any(kind.startswith(_COUNT_OF) for kind in kinds)
    if old.per != new.per or not (len(kinds) == 1 or counts):
        return None
    try:  # In decimal, so that 1.1 ms is exactly 1100 us.
        return float(Fraction(repr(value)) * old.scale / new.scale)
    except (OverflowError, ValueError):
        return None


def is_unit(text: str) -> bool:
    """Whether this is a unit, or is written like the symbol of one, rather than an ordinary word."""
    if not re.fullmatch(r"[%\u00d7]|(?:[^\W\d_]+(?: [^\W\d_]+)?)?(?:/[^\W\d_]+)*", text) or not text:
        return False
    if " " in text:
        return text.partition(" ")[0] in _MULTIPLES
    kind = _parse(text).kind
    if "/" in text or not kind.startswith(_COUNT_OF):
        return True
    return bool(_COUNTED.fullmatch(kind.removeprefix(_COUNT_OF)))


def is_time(unit: str) -> bool:
    """Whether this is a duration, or a duration for each operation."""
    return _parse(unit)[:2] == (_TIME, ())


def is_size(unit: str) -> bool:
    """Whether this is a number of bytes, or of bytes for each operation."""
    return _parse(unit)[:2] == (_SIZE, ())


def is_rate(unit: str) -> bool:
    """Whether this is an amount for each unit of time."""
    return _TIME in _parse(unit).per


def is_speed(unit: str) -> bool:
    return is_time(unit) or is_rate(unit)


def is_measure(unit: str) -> bool:
    """Whether this is a time, a size or a rate, and so surely no word."""
    return is_time(unit) or is_size(unit) or is_rate(unit)


def goal_of(unit: str) -> Goal | None:
    """Which way is better for a benchmark tool's figure in this unit."""
    if is_rate(unit):
        return "max"
    return "min" if _parse(unit).kind in (_TIME, _SIZE, f"{_COUNT_OF}allocation") else None


def parse_quantity(text: str) -> tuple[float, str]:
    """The number and the unit of a bound such as `512 MB` or `0.9`. Anything else is a ValueError."""
    match = _QUANTITY.fullmatch(" ".join(text.split()))
    if not match or not math.isfinite(float(match[1])) or (match[2] and not is_unit(match[2])):
        raise ValueError(f"{text!r} is not a number with an optional unit, such as 0.9, 512 MB or 20 ms")
    return float(match[1]), match[2]


def bound_in(bound: float, unit: str, metric_unit: str) -> float | None:
    """A limit's bound in its metric's unit, or None if it cannot be. A bare bound already is."""
    return convert(bound, unit, metric_unit) if unit else bound


def _parse(unit: str) -> _Unit:
    if speed := re.fullmatch(r"([kKMGT]?)(bps|Bps|Hz|hz)", unit):
        unit = speed[1] + {"bps": "bit", "Bps": "B"}.get(speed[2], "op") + "/s"
    top, *bottoms = unit.split("/")
    kind, scale = _term(top)
    per = []
    for bottom_kind, bottom_scale in map(_term, bottoms):
        scale /= bottom_scale
        if bottom_kind != _NUMBER:  # A time for each operation is a time.
            per.append(bottom_kind)
    return _Unit(kind, tuple(per), scale)


def _term(text: str) -> tuple[str, Fraction]:
    """What one side of a slash measures, and its scale."""
    multiple, _, word = text.strip().rpartition(" ")
    if multiple:
        kind, scale = _term(word)
        return (kind, scale * _MULTIPLES[multiple]) if multiple in _MULTIPLES else (text, Fraction(1))
    if not word or word in _MULTIPLES:
        return _NUMBER, _MULTIPLES.get(word, Fraction(1))
    # People write Mb for megabytes too, so bits never convert to bytes.
    if bits := re.fullmatch(r"([KMGT])b|([kKMGT]i?)?bits?", word):
        return "<bits>", _MULTIPLES.get(bits[1] or bits[2], Fraction(1))
    folded = word.casefold()
    singular = _singular(folded)
    for kind, scales in ((_TIME, _TIMES), (_SIZE, _SIZES)):
        if found := scales.get(folded) or (len(singular) > 1 and scales.get(singular)):
            return kind, found
    for noun, scale in ((singular, Fraction(1)), (singular[1:], _MULTIPLES.get(word[0], Fraction(0)))):
        if scale and noun in _OPERATIONS:
            return _NUMBER, scale
        if scale and _COUNTED.fullmatch(noun := _ABBREVIATED.get(noun, noun)):
            return _COUNT_OF + noun, scale
    if _SYMBOL.fullmatch(word) and not _SHORT_WORDS.fullmatch(word):
        # Among these is a lone m, which may be minutes, metres, milli or millions.
        symbol = singular if word[3:] else word
        return {"X": "x", "\u00d7": "x", "percent": "%"}.get(word, symbol), Fraction(1)
    return _COUNT_OF + singular, Fraction(1)


def _singular(word: str) -> str:
    return re.sub(r"(?<=ch|sh|ss)es$|(?<=x)es$|(?<=[^s])s$", "", re.sub(r"ies$", "y", word))
