"""Comparing what a probe printed on two runs, word by word."""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_FLOAT = r"-?\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)"
_WORD = re.compile(rf"{_FLOAT}(?!\w)|\w+|.", re.DOTALL)
_FULL_DIGITS, _RELATIVE, _ABSOLUTE = 10, 1e-9, 1e-12
WHOLE_LINE = -1

Varying = tuple[str, int]
"""The form of a line, and the place of a word in it that differs from run to run."""


class Difference(NamedTuple):
    line: int
    word: int
    """`WHOLE_LINE` if the two do not have as many words, or one output has ended."""


def differences(
    old: Sequence[str], new: Sequence[str], varying: Collection[Varying] = ()
) -> Iterator[Difference]:
    for number, (theirs, ours) in enumerate(itertools.zip_longest(old, new)):
        if theirs is None or ours is None:
            yield Difference(number, WHOLE_LINE)
        elif theirs != ours:
            form = form_of(theirs)
            places = (place for place in _places(theirs, ours) if (form, place) not in varying)
            yield from (Difference(number, place) for place in places if (form, WHOLE_LINE) not in varying)


def form_of(line: str) -> str:
    """A line with a mark for each word that holds a digit."""
    return "".join("#" if re.search(r"\d", word) else word for word in _WORD.findall(line))[:200]


def _places(old: str, new: str) -> list[int]:
    theirs, ours = _WORD.findall(old), _WORD.findall(new)
    if len(theirs) != len(ours):
        return [WHOLE_LINE]
    return [place for place, words in enumerate(zip(theirs, ours, strict=True)) if not _same(*words)]


def _same(*words: str) -> bool:
    """Floats that are printed in full may differ by rounding. Short ones were formatted, and may not."""
    if len(set(words)) == 1:
        return True
    return (
        all(re.fullmatch(_FLOAT, word) for word in words)
        and any(len(re.sub(r"[eE].*|\D", "", word).lstrip("0")) >= _FULL_DIGITS for word in words)
        and math.isclose(*map(float, words), rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)
    )
