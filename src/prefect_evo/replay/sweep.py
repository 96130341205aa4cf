"""The sweep: each special character in each word of a few short programs. Chance would take too long."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from prefect_evo.replay.mutated_values import ODD, PUNCTUATION, SPACES
from prefect_evo.replay.programs import Program, Slot, text_of, with_text

_LONGEST_TEXT, _MOST_WORDS = 400, 4


def swept(programs: Sequence[Program]) -> Iterator[Program]:
    texts = [found for program in programs if (found := _longest_text(program))]
    changes: list[Callable[[str], Iterator[str]]] = [_renamed, _inserted]
    for change in changes:
        for program, at, slot in texts:
            step = program[at]
            for text in change(text_of(step.slots[slot]) or ""):
                yield [
                    *program[:at],
                    step.with_slot(slot, with_text(step.slots[slot], text)),
                    *program[at + 1 :],
                ]


def _longest_text(program: Program) -> tuple[Program, int, Slot] | None:
    """A command's own words are left alone."""
    found = [
        (len(text_of(value) or ""), at, slot)
        for at, step in enumerate(program[:20])
        for slot, value in step.slots.items()
        if 0 < len(text_of(value) or "") <= _LONGEST_TEXT and not (step.on_a_program and type(value) is str)
    ]
    return (program, *max(found, key=lambda one: one[0])[1:]) if found else None


def _renamed(text: str) -> Iterator[str]:
    """In all uses of a name at once, with the same sign before them, for which it may seem the closing one."""
    for word, uses in Counter(re.findall(r"[^\W\d]\w*", text)).most_common(2):
        for sign in PUNCTUATION if uses > 1 else "":
            yield f"{sign}a " + (word + sign).join(re.split(rf"\b{word}\b", text))


def _inserted(text: str) -> Iterator[str]:
    words = sorted(re.finditer(r"\w+", text), key=lambda one: -len(one[0]))[:_MOST_WORDS]
    for at in {0, len(text), *((one.start() + one.end() + 1) // 2 for one in words)}:
        yield from (text[:at] + sign + text[at:] for sign in (*ODD, *SPACES, *PUNCTUATION))
