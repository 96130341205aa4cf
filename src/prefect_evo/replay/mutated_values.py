"""Mutations of single values. A value keeps its type, so that it stays one that a caller might pass."""

import contextlib
import random
import re
from collections.abc import Callable, Sequence

from prefect_evo.replay.moments import mutated_moment, nudged_moment
from prefect_evo.replay.programs import (
    MAPS,
    MOMENTS,
    Value,
    kind_of,
    parts_of,
    text_of,
    with_parts,
    with_text,
)

PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
SPACES = (
    "\t",
    "\n",
    "\r",
    "\r\n",
    " ",
    "  ",
    "\n\n",
    "\x0b",
    "\x0c",
    "\xa0",
    "\u2028",
    "\u3000",
    "\x1c",
    "\x85",
)
ODD = (
    *("\x01", "\xe9", "\u0663", "\U0001f600", "\u0301", "\u0130", "\u6f22", "\0", "\x7f", "\xdf", "\xb2"),
    *(
        "\x1b",
        "\xff",
        "\u0131",
        "\u01c5",
        "\u017f",
        "\u212a",
        "\u03a3",
        "\u200d",
        "\u200b",
        "\ufeff",
        "\uff11",
    ),
)
"""One of each kind comes first."""
_HALVES_OF_A_PAIR = ("\ud83d", "\ude00")
"""In JavaScript, cutting a text can leave one."""
_MIXTURES = (PUNCTUATION, " !'()*~+%", "".join(ODD[:7]))
_WORDS = ("", "0", "00", "-1", "+1", "1e3", "1_0", "0x1F", "1.0", ".5", "a", "A", "null", "true", "__proto__")
_NAMES = ("constructor", "toString", "length", "__proto__", "hasOwnProperty", "0", "")
_NUMBERS = (0, 1, -1, 2, 3, 10, 11, 12, 13, 31, 32, 33, 99, 100, 127, 128, 255, 256, 999, 1000, 1024, 65536)
_LARGE = (2**31 - 1, 2**31, 2**32, 2**53 - 1, 10**6, 10**9 - 1, 10**15, 2**53 + 1, 2**64, 10**21, 10**30 + 7)
_FLOATS = (0.0, 0.5, -0.5, 1.0, 1.5, 2.5, 0.1, 0.05, 0.995, 999.95, 1e-7, 1e9, 1e16, 1e21)
_TOKEN = re.compile(r"\w+|\s+|[^\w\s]")
_STRING = re.compile(r""""((?:\\.|[^"\\\n]){1,40})"|'((?:\\.|[^'\\\n]){1,40})'|/((?:\\.|[^/\\\n ]){1,40})/""")
_LONGEST_TEXT, _LONGEST_LIST, _LARGEST_COUNT = 200_000, 20_000, 5000
_EXACT_IN_NODE = 2**53


class ValueMutator:
    def __init__(self, rng: random.Random, changed: str, around: str, *, is_node: bool) -> None:
        """`changed` and `around` are code, whose strings and numbers are likely to matter."""
        self._rng, self._is_node = rng, is_node
        self.is_modest = False
        """Whether large numbers and lengths are to be rare, since some have made the code run long."""
        self.strings = _strings_in(changed) * 3 + _strings_in(around)
        self.numbers = _numbers_in(changed) * 3 + _numbers_in(around)
        self.keys = re.findall(
            r"(?i)\b(?:opts?|options?|config|settings|kwargs)\W{1,2}(?:get\W+)?(\w+)", around + changed
        )

    def mutated(self, value: Value, others: Sequence[Value] = ()) -> Value:
        """`others` were passed in the same place, and lend their parts."""
        other = self._rng.choice(others) if others else value
        if (text := text_of(value)) is not None:
            return with_text(value, self._text(text, text_of(other) or text)[:_LONGEST_TEXT])
        if kind_of(value) in MOMENTS:
            return mutated_moment(value, self._rng)
        if (parts := parts_of(value)) is not None:
            lent = (parts_of(other) if kind_of(other) == kind_of(value) else None) or parts
            change = (
                self._map
                if kind_of(value) in MAPS
                else self._tuple
                if kind_of(value) == "tuple"
                else self._list
            )
            return with_parts(value, change(parts, lent))
        if type(value) is bool:
            return not value
        if type(value) is int:
            return self._number(value)
        if type(value) is float:
            return self._float(value)
        if kind_of(value) in ("Decimal", "bigint", "Date"):
            return self._boxed(value)
        return self.mutated(value["was"], others) if type(value) is dict and "was" in value else value

    def count(self) -> int:
        """A length: just past a number in the changed code, or else of any order up to some thousands."""
        rng = self._rng
        if (limits := [one for one in self.numbers if 3 < one <= _LARGEST_COUNT]) and rng.random() < 0.6:
            limit = rng.choice(limits)
            return rng.choice([limit, limit + 1, limit + 2, limit + limit // 3, 2 * limit + 1])
        lengths = [2, 3, 5, 9, 17, 40, 40, 70, 130, 300, 1100, 4000]
        return rng.choice(lengths[:-3] if self.is_modest and rng.random() < 0.9 else lengths)

    def _text(self, text: str, other: str) -> str:
        rng = self._rng
        start, end = self._span(text)
        before, part, after = text[:start], text[start:end], text[end:]
        changes: list[tuple[float, Callable[[], str]]] = [
            (6, lambda: before + self._piece() + part + after),
            (3, lambda: before + self._piece() + after),
            (2, lambda: rng.choice([self._piece() + text, text + self._piece()])),
            (2, lambda: before + after),
            (1, lambda: rng.choice([before, part + after, part])),
            (1, lambda: before + part * 2 + after),
            (1, lambda: before + part * min(self.count(), _LONGEST_TEXT // (len(part) + 1)) + after),
            (1, lambda: rng.choice([before + part.swapcase() + after, text.upper(), text.lower()])),
            (2, lambda: before + other[slice(*self._span(other))] + rng.choice([part, ""]) + after),
            (1.5, lambda: before + text[slice(*self._span(text))] + after),
            (0.5, lambda: text + rng.choice(["", " ", "\n", "\n\n"]) + other),
            (2, lambda: self._with_a_number_changed(text)),
            (1, lambda: self._wrapped(before, part, after)),
            (1.5, lambda: self._renamed(text, part)),
            (1, lambda: self._lengthened(text)),
            (0.3, lambda: text.replace("\n", "\r\n")),
            (1.5 if "\n" in text else 0.3, lambda: self._indented(text)),
            (4 if len(text) > 300 else 0.2, lambda: self._some_lines(text)),
        ]
        return rng.choices(changes, [weight for weight, _ in changes])[0][1]()

    def _span(self, text: str) -> tuple[int, int]:
        """Some characters, a few tokens or a line."""
        rng = self._rng
        at, way = rng.randint(0, len(text)), rng.random()
        if way < 0.3:
            return at, at + rng.choice([1, 1, 1, 2, 4, 12])
        if way < 0.45 and "\n" in text:
            return text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
        tokens = [one.span() for one in _TOKEN.finditer(text, max(at - 30, 0), at + 60)] or [(0, 0)]
        first = rng.randrange(len(tokens))
        return tokens[first][0], tokens[first : first + rng.choice([1, 1, 1, 2, 3, 6])][-1][1]

    def _piece(self) -> str:
        odd = (*ODD, *_HALVES_OF_A_PAIR) if self._is_node else ODD
        pieces = [PUNCTUATION, SPACES, odd, _WORDS, self.strings or PUNCTUATION, _MIXTURES]
        return self._rng.choice(self._rng.choices(pieces, [3, 2, 3, 1, 4, 1])[0])

    def _with_a_number_changed(self, text: str) -> str:
        if not (numbers := [*re.finditer(r"[0-9]{1,30}", text[:5000])]):
            return text + str(self._number(1))
        found, rng = self._rng.choice(numbers), self._rng
        digits = found[0]
        foreign = "".join(chr(0x660 + int(one)) for one in digits)
        new = str(abs(self._number(int(digits)))).zfill(rng.choice([1, len(digits)]))
        random_digits = "".join(rng.choices("0123456789", k=rng.choice([len(digits), 3, 6, 9, 17])))
        forms = [new, new, new, f"0{digits}", f"-{digits}", f"{digits}.{new}", foreign, digits + new]
        new = rng.choice([*forms, random_digits, random_digits, f"{digits}.{random_digits}"])
        return text[: found.start()] + new + text[found.end() :]

    def _wrapped(self, before: str, part: str, after: str) -> str:
        mark = self._rng.choice(PUNCTUATION)
        closing = {"(": ")", "[": "]", "{": "}", "<": ">"}.get(mark, mark)
        depth = self._rng.choice([1, 1, 1, 2, min(self.count(), 40)])
        return before + mark * depth + part + closing * depth + after

    def _renamed(self, text: str, part: str) -> str:
        """The same change wherever a name occurs, so that its uses still fit its definition."""
        words = re.findall(r"\w+", text[:2000])
        word = self._rng.choice([one for one in words if words.count(one) > 1] or [part or "a"])
        piece = self._piece()
        new = self._rng.choice([word + piece, piece + word, piece + word + piece, piece])
        text = re.sub(rf"\b{re.escape(word)}\b", lambda _: new, text)
        at = self._rng.choice([0, self._rng.randint(0, len(text))])
        return self._rng.choice([text, text[:at] + piece + "a " + text[at:], text[:at] + piece + text[at:]])

    def _lengthened(self, text: str) -> str:
        """One word made long, perhaps with something odd in it, since fast paths often go by length."""
        if not (words := [*re.finditer(r"\w+", text[:5000])]):
            return text
        found, length = self._rng.choice(words), min(self.count(), 300)
        word = (found[0] * length)[: max(length, len(found[0]))]
        at = self._rng.randint(0, len(word))
        word = word[:at] + self._rng.choice(["", self._piece()]) + word[at:]
        return text[: found.start()] + word + text[found.end() :]

    def _indented(self, text: str) -> str:
        """Its first line, or all of them."""
        margin = self._rng.choice([" ", "  ", "   ", "    ", "\t"])
        return margin + self._rng.choice([text, text.replace("\n", f"\n{margin}")])

    def _some_lines(self, text: str) -> str:
        rng, lines = self._rng, text.splitlines(keepends=True)
        if len(lines) < 3:
            lines = re.findall(r".{1,200}?(?:[&;,\s]|$)", text[:20_000], re.DOTALL) or [text]
        start = rng.choice([0, rng.randrange(len(lines))])
        return "".join(
            lines[start : start + rng.choice([1, 2, 4, 8])] + rng.choice([[], [rng.choice(lines)]])
        )

    def _number(self, number: int) -> int:
        rng = self._rng
        near = rng.choice(self.numbers or _NUMBERS) + rng.choice([0, 0, 1, -1])
        choices = [rng.choice(_NUMBERS), near, number + rng.choice([1, -1]), -number, rng.randint(-30, 130)]
        choices += [rng.choice(_LARGE), number * rng.choice([2, 10]), rng.randrange(10 ** rng.randint(1, 12))]
        new = rng.choices(choices, [3, 3, 2, 1.5, 2, 0.7, 1, 1])[0]
        if self.is_modest and abs(new) > 10 * abs(number) + 300 and rng.random() < 0.95:
            return new % 37
        return new % _EXACT_IN_NODE if self._is_node and abs(new) >= _EXACT_IN_NODE else new

    def _float(self, number: float) -> float:
        rng = self._rng
        scaled = round(rng.uniform(-1, 1) * 10 ** rng.randint(-3, 9), rng.randint(0, 4))
        return rng.choice([rng.choice(_FLOATS), -number, float(round(number)), scaled, self._number(0) + 0.5])

    def _boxed(self, value: Value) -> Value:
        new = self._number(1)
        return {**value, "v": {"Date": new % 10**13, "bigint": str(new)}.get(value["t"], str(self._float(1)))}

    def _list(self, parts: list[Value], lent: list[Value]) -> list[Value]:
        rng = self._rng
        if not parts:
            return lent[: rng.randint(1, 3)]
        at = rng.randrange(len(parts))
        before, part, after = parts[:at], parts[at], parts[at + 1 :]
        changes: list[tuple[float, Callable[[], list[Value]]]] = [
            (6, lambda: [*before, self.mutated(part, parts[:20]), *after]),
            (1, lambda: rng.choice([[], [part], before])),
            (1, lambda: before + after),
            (2, lambda: rng.choice([[*parts, part], [*before, rng.choice(parts), *after]])),
            (2, lambda: [*before, self.mutated(rng.choice(lent), parts[:20]), part, *after]),
            (1, lambda: rng.choice([parts[::-1], rng.sample(parts, len(parts)), sorted(parts, key=_order)])),
            (1, lambda: self._grown(parts)),
            (4 if len(parts) > 30 else 0.5, lambda: parts[at : at + rng.choice([2, 3, 5, 12])]),
        ]
        return rng.choices(changes, [weight for weight, _ in changes])[0][1]()

    def _count_of(self, item: Value) -> int:
        """How many items like this one a collection gets."""
        return min(self.count(), _LONGEST_LIST // (len(str(item)) // 10 + 1))

    def _grown(self, parts: list[Value]) -> list[Value]:
        length = self._count_of(parts[0])
        if self._rng.random() < 0.4:
            return (self._rng.choice([parts, parts[:1]]) * length)[:length]
        return [varied(self._rng.choice(parts), self._rng.randrange(length + 1)) for _ in range(length)]

    def _tuple(self, parts: list[Value], lent: list[Value]) -> list[Value]:
        """A short one is a record, and keeps its length."""
        if not 0 < len(parts) <= 4:
            return self._list(parts, lent)
        at = self._rng.randrange(len(parts))
        twins = [one for one in parts if kind_of(one) == kind_of(parts[at])]
        new = self._rng.choice([self.mutated(parts[at]), self.mutated(parts[at]), self._rng.choice(twins)])
        return [*parts[:at], new, *parts[at + 1 :]]

    def _map(self, pairs: list[Value], lent: list[Value]) -> list[Value]:
        rng, way = self._rng, self._rng.random()
        if way < 0.1 and self.keys and all(type(key) is str for key, _ in pairs):
            return [*pairs, [rng.choice(self.keys), rng.random() < 0.6]]
        if way < 0.3 or not pairs:
            return [*pairs, *rng.sample(lent, min(len(lent), 1))]
        at = rng.randrange(len(pairs))
        (key, item), others = pairs[at], pairs[:at] + pairs[at + 1 :]
        if way > 0.94:
            length = self._count_of(item)
            return pairs + [[varied(key, number), varied(item, number)] for number in range(length)]
        if way < 0.4:
            is_optional = all(key != theirs for theirs, _ in lent)
            return others if is_optional else pairs[::-1]
        if way < 0.55:
            is_special = self._is_node and type(key) is str and rng.random() < 0.3
            return [*pairs, [rng.choice(_NAMES) if is_special else self.mutated(key), item]]
        twins = [one for _, one in pairs[:20] + lent[:20] if kind_of(one) == kind_of(item)]
        new = rng.choice(twins) if way < 0.68 and twins else self.mutated(item, twins)
        return [*pairs[:at], [key, new], *pairs[at + 1 :]]


def varied(value: Value, number: int) -> Value:
    """One of many values like this one, for filling a collection."""
    if type(value) in (int, float):
        return type(value)(number) if abs(value) < 100 else value + number
    if type(value) is str:
        return f"{value}{number}"
    if kind_of(value) in MOMENTS:
        return nudged_moment(value, number)
    if kind_of(value) in MAPS:
        return with_parts(value, [[key, varied(item, number)] for key, item in value["v"]])
    if (parts := parts_of(value)) is not None and len(parts) < 10:
        return with_parts(value, [varied(part, number + at) for at, part in enumerate(parts)])
    return value


def _order(value: Value) -> tuple[float, str]:
    return (value, "") if type(value) in (int, float) else (0, str(value))


def _strings_in(code: str) -> list[str]:
    """Its string and pattern literals, and their parts."""
    found: dict[str, None] = {}
    for literal in ("".join(groups) for groups in _STRING.findall(code)):
        with contextlib.suppress(UnicodeError):
            known = re.sub(r"\\(?![ntr0xu\\])", "", literal)
            literal = known.encode("latin-1", "backslashreplace").decode("unicode-escape")
        parts = [literal, *_TOKEN.findall(literal)] if literal.count(" ") < 2 else []
        found |= dict.fromkeys(one for one in parts if not re.search("[\ud800-\udfff]", one))
    return [*found][:300]


def _numbers_in(code: str) -> list[int]:
    numbers = re.findall(r"(?<![\w.])(0x[0-9a-fA-F]{1,16}|[1-9][0-9_]{0,18})(?![\w.])", code)
    return [*dict.fromkeys(int(one.replace("_", ""), 0) for one in numbers)][:100]
