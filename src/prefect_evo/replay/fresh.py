"""Inputs like recorded ones that the code has never seen."""

import json
import re
import string
import zlib
from collections import Counter
from collections.abc import Collection

from prefect_evo.replay.moments import nudged_moment
from prefect_evo.replay.programs import (
    MAPS,
    MOMENTS,
    Program,
    Step,
    Value,
    components,
    key_of,
    kind_of,
    parts_of,
    renumbered,
    text_of,
    with_parts,
    with_text,
    without,
)
from prefect_evo.text import count

LEVELS = 4
"""How many ways there are to nudge a program. Each changes less, and so is likelier to leave it valid."""
_TOKEN = re.compile(r"[0-9A-Za-z]{3,}|[0-9A-Za-z]?[0-9][0-9A-Za-z]?|[^\W\x00-\xff]{2,}")
_LARGEST_OPTION, _LONG_TOKEN, _ENOUGH_INPUTS, _MOST_VARIANTS = 16, 12, 5, 21
_ALPHABETS = ("1234567890", "abcdef", "ABCDEF", string.ascii_lowercase, string.ascii_uppercase)
_REPEATED_SHARE = 1 / 3


class Nudge:
    """Changes each name and number a little, and always the same one in the same way."""

    def __init__(self, salt: int, level: int, keywords: Collection[str]) -> None:
        self._salt, self._level, self._keywords = salt, level, keywords
        self._tokens: dict[str, str] = {}

    def argument(self, value: Value) -> Value:
        is_option = type(value) is int and abs(value) <= _LARGEST_OPTION
        return (
            value
            if is_option
            else self._value(value, spread=max(abs(value) // 20, 1) if type(value) is int else 50)
        )

    def _value(self, value: Value, spread: int = 50) -> Value:
        if (text := text_of(value)) is not None:
            return value if "{worktree}" in text else with_text(value, _TOKEN.sub(self._token, text))
        if type(value) is int and self._level < 2:
            return value + 1 + self._salt % min(spread, 50)
        if type(value) is float and self._level < 3:
            return value * (1 + (1 + self._salt % 1000) * 1e-6)
        if kind_of(value) in MOMENTS:
            return nudged_moment(value, self._salt)
        if kind_of(value) in MAPS:  # A name may be a field's, and a number an item's.
            pairs = [
                [self._value(key) if type(key) is int else key, self._value(item)] for key, item in value["v"]
            ]
            return with_parts(value, pairs)
        if (parts := parts_of(value)) is not None:
            if self._level == LEVELS - 1 and type(value) is list and len(parts) > 8:
                at = 1 + self._salt % (len(parts) - 1)
                return parts[at:] + parts[:at]
            return with_parts(value, [self._value(part) for part in parts])
        return value

    def _token(self, found: re.Match[str]) -> str:
        token = found[0]
        if token not in self._tokens:
            self._tokens[token] = self._changed(token)
        return self._tokens[token]

    def _changed(self, token: str) -> str:
        luck = zlib.crc32(f"{token} {self._salt} {self._level}".encode()) >> 4
        is_chosen = len(token) >= _LONG_TOKEN or luck % (1, 3, 30, 300)[self._level] == 0
        if not is_chosen or (token.lower() in self._keywords and not token.isdigit()):
            return token
        luck //= 300
        if not token.isascii():
            return token[1:] + token[0]
        digits = [at for at, one in enumerate(token) if one.isdigit()]
        if len(token) >= _LONG_TOKEN:  # It may be a random id, whose like shares nothing with it.
            places = [*range(1 + luck % 2, len(token), 2)][:40]
        else:
            places = [digits[-1] if digits else 1 + luck % (len(token) - 1)]
        letters = list(token)
        for at in places:
            others = next(one for one in _ALPHABETS if token[at] in one).replace(token[at], "").rstrip("0")
            letters[at] = others[zlib.crc32(bytes([at % 256]), luck) // 7 % len(others)]
        return "".join(letters)


def fresh(program: Program, salt: int, level: int, keywords: Collection[str]) -> list[Step]:
    """Nudged, and with no call that repeats an earlier one. A few repeats get inputs of their own."""
    steps = renumbered(program)
    occurrences = _occurrences(steps)
    distinct = sum(1 for step in steps if step.gave and not occurrences[step.id])
    most = 1 if distinct > _ENOUGH_INPUTS else _MOST_VARIANTS
    nudges = [Nudge(salt * _MOST_VARIANTS + one, level, keywords) for one in range(most)]
    nudged = [step.with_values(nudges[occurrences[step.id] % most].argument) for step in steps]
    again = _occurrences(nudged)
    if sum(map(bool, occurrences.values())) < _REPEATED_SHARE * len(steps):
        return (
            [step.with_values(nudges[0].argument) for step in steps] if any(occurrences.values()) else nudged
        )
    return without(nudged, (step.id for step in steps if occurrences[step.id] >= most or again[step.id]))


def repeats_in(steps: Program) -> str:
    """A clause on the call that most often repeats an input, if that is a large part of its calls."""
    calls, repeats, seen = Counter[str](), Counter[str](), set[str]()
    for group in components(steps):
        key, occurrences = key_of(group), _occurrences(group)
        for step in group:
            calls[step.name] += 1
            # An empty object that is made again is no input, even if its later calls could not be recorded.
            is_work = bool(step.slots) or (len(group) == 1 and step.do != "new")
            if is_work and (key in seen or occurrences[step.id]):
                repeats[step.name] += 1
        seen.add(key)
    with_inputs = sum(bool(step.slots) for step in steps)
    for name, number in repeats.most_common(1):
        if number and number >= _REPEATED_SHARE * with_inputs:
            return f"it calls {name} {calls[name]} times with {count(calls[name] - number, 'input')}"
    return ""


def _occurrences(steps: Program) -> dict[int, int]:
    """For each step's id, how many equal calls came before it.

    A call that gives nothing changes its object, and so may one that takes nothing. Neither is a repeat.
    """
    first: dict[int, int] = {}
    seen: dict[str, list[int]] = {}
    found: dict[int, int] = {}
    for step in steps:
        same = step.with_ids(lambda old: first.get(old, old))
        is_on_a_repeat = any(found.get(one) for one in step.refs)
        earlier = seen.setdefault(json.dumps(same[2:7]), [])
        may_repeat = is_on_a_repeat or (step.gave and bool(step.slots))
        found[step.id] = len(earlier) if may_repeat else 0
        earlier.append(step.id)
        first[step.id] = earlier[0] if may_repeat else step.id
    return found
