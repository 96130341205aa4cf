"""A program's input at other sizes."""

import random
import re
from collections.abc import Iterator

from prefect_evo.replay.programs import (
    MAPS,
    Program,
    Value,
    kind_of,
    parts_of,
    renumbered,
    size_of,
    text_of,
    with_parts,
    with_text,
    without,
)


def resized(program: Program, factor: float, rng: random.Random) -> Iterator[Program]:
    """Ways to make its input about that much larger or smaller. The old code must say which are valid."""
    steps = renumbered(program)
    sizes = [(size_of(value), step.id, slot) for step in steps for slot, value in step.slots.items()]
    if not sizes:
        return
    total, (size, at, slot) = sum(size for size, _, _ in sizes), max(sizes, key=lambda one: one[0])
    if size > total / 2:
        values = _resized_values(steps[at].slots[slot], factor, rng)
        yield from ([*steps[:at], steps[at].with_slot(slot, one), *steps[at + 1 :]] for one in values)
        return
    name = steps[at].name
    alike = [step for step in steps if step.name == name]
    if factor > 1:
        return
    if (kept := int(len(alike) * factor)) >= 2:
        yield without(steps, (step.id for step in alike[kept - 1 : -1]))
        yield without(steps, (step.id for step in alike[kept:]))
    elif (
        slot in alike[0].slots and slot in alike[-1].slots
    ):  # The start and the end of a stream make one piece.
        texts = [text_of(step.slots.get(slot)) or "" for step in alike]
        if all(texts):
            whole = alike[0].with_slot(slot, with_text(alike[0].slots[slot], "".join(texts)))
            rest = without(
                [whole if one is alike[0] else one for one in steps], (one.id for one in alike[1:])
            )
            yield from resized(rest, factor, rng) if size_of(whole.slots[slot]) > total / 2 else ()


def _resized_values(value: Value, factor: float, rng: random.Random) -> Iterator[Value]:
    if (text := text_of(value)) is not None:
        for pieces in _ways_to_cut(text):
            yield from (with_text(value, "".join(one)) for one in _resized_lists(pieces, factor, rng))
        return
    parts = parts_of(value) or []
    if len(parts) > 4 and (factor < 1 or kind_of(value) not in (*MAPS, "set")):
        yield from (with_parts(value, one) for one in _resized_lists(parts, factor, rng))


def _ways_to_cut(text: str) -> Iterator[list[str]]:
    for pattern in (r"(?<=\n\n)", r"(?<=\n)", r"(?<=[,;& ])"):
        if len(pieces := re.split(pattern, text)) > 4:
            yield pieces
    yield re.findall(r".{1,16}", text, re.DOTALL) if len(text) > 1000 else list(text)


def _resized_lists(pieces: list[Value], factor: float, rng: random.Random) -> Iterator[list[Value]]:
    if factor < 1:
        if kept := int(len(pieces) * factor):
            yield pieces[: kept - kept // 2] + pieces[len(pieces) - kept // 2 :]
            yield pieces[:kept]
        return
    yield pieces * int(factor)
    for at in rng.sample(range(len(pieces)), min(len(pieces), 2)):
        yield pieces[:at] + [pieces[at]] * int(len(pieces) * (factor - 1)) + pieces[at:]
