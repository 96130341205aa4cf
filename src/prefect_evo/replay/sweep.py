"""The sweep: each special character in each word of a few short programs. Chance would take too long."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from prefect_evo.replay.mutated_values import ODD, PUNCTUATION, SPACES
from prefect_evo.replay.programs import Program, Slot, text_of, with_text

_LONGEST_TEXT = 3000
_FIRST_SIGNS = 7
"""A control character, a line's end, and a letter and a digit that are not ASCII are among these."""


def swept(programs: Sequence[Program]) -> Iterator[Program]:
    """One character at a time through all programs, so that a sweep that is cut short has been in each."""
    texts = [found for program in programs if (found := _longest_text(program))]
    signs = [one for row in itertools.zip_longest(ODD, SPACES, PUNCTUATION) for one in row if one]
    turns = [(_inserted, sign) for sign in signs]
    turns[_FIRST_SIGNS:_FIRST_SIGNS] = [(_renamed, sign) for sign in PUNCTUATION]
    for change, sign in turns:
        for program, at, slot in texts:
            step = program[at]
            for text in change(text_of(step.slots[slot]) or "", sign):
                changed = step.with_slot(slot, with_text(step.slots[slot], text))
                yield [*program[:at], changed, *program[at + 1 :]]


def _longest_text(program: Program) -> tuple[Program, int, Slot] | None:
    """A command's own words are left alone."""
    found = [
        (len(text_of(value) or ""), at, slot)
        for at, step in enumerate(program[:20])
        for slot, value in step.slots.items()
        if 0 < len(text_of(value) or "") <= _LONGEST_TEXT and not (step.on_a_program and type(value) is str)
    ]
    return (program, *max(found, key=lambda one: one[0])[1:]) if found else None


def _renamed(text: str, sign: str) -> Iterator[str]:
    """After each use of a name. The same sign comes before them, and may take one of those for its end."""
    for word, uses in Counter(re.findall(r"[^\W\d]\w*", text)).most_common(1):
        if uses > 1:
            yield f"{sign}a " + (word + sign).join(re.split(rf"\b{word}\b", text))


def _inserted(text: str, sign: str) -> Iterator[str]:
    """At both ends, and inside its longest word and its longest run of words."""
    runs = (
        max(re.finditer(one, text), key=lambda run: len(run[0]), default=None)
        for one in (r"\w+", r"[\w ./-]+")
    )
    for at in {0, len(text), *((run.start() + run.end() + 1) // 2 for run in runs if run)}:
        yield text[:at] + sign + text[at:]
