"""Smaller versions of a program, the boldest first."""

from collections import Counter
from collections.abc import Iterator

from prefect_evo.replay.programs import (
    MAPS,
    MOMENTS,
    Program,
    Value,
    kind_of,
    parts_of,
    size_of,
    text_of,
    with_parts,
    with_text,
    without,
)

_MOST_CUTS, _LARGEST_RECORD = 64, 8


def smaller(program: Program) -> Iterator[Program]:
    for at, step in enumerate(program[:3] if len(program) > 20 else ()):  # Such as the size of a cache.
        numbers = ((slot, value) for slot, value in step.slots.items() if type(value) is int and value > 9)
        for slot, value in numbers:
            yield [*program[:at], step.with_slot(slot, value // 10), *program[at + 1 :]]
    if len(program) > 20:
        earlier = program[:-1]
        for name, _ in Counter(step.name for step in earlier).most_common(4):
            if rest := without(program, (at for at, step in enumerate(earlier) if step.name == name)):
                yield rest
    for start, end in _cuts(len(program)):
        if end - start < len(program) and (rest := without(program, range(start, end))):
            yield rest
    slots = [(position, *slot) for position, step in enumerate(program) for slot in step.slots.items()]
    for position, slot, value in sorted(slots, key=lambda one: -size_of(one[2])):
        step = program[position]
        steps = [step.with_slot(slot, one) for one in _smaller_values(value)]
        if isinstance(slot, str):
            steps.insert(
                0, step._replace(options={key: one for key, one in step.options.items() if key != slot})
            )
        elif slot == len(step.args) - 1:
            steps.insert(0, step._replace(args=step.args[:-1]))
        yield from ([*program[:position], one, *program[position + 1 :]] for one in steps)


def _cuts(length: int) -> Iterator[tuple[int, int]]:
    """Halves, then quarters, and so on."""
    size, made = length, 0
    while size and made < _MOST_CUTS:
        for start in range(0, length, size):
            made += 1
            yield start, min(start + size, length)
        size = size // 2


def _smaller_values(value: Value) -> Iterator[Value]:
    if (text := text_of(value)) is not None:
        lines = text.splitlines(keepends=True)
        if len(lines) > 1:
            yield from (with_text(value, "".join(lines[:a] + lines[b:])) for a, b in _cuts(len(lines)))
        yield from (with_text(value, text[:start] + text[end:]) for start, end in _cuts(len(text)))
    elif (parts := parts_of(value)) is not None and kind_of(value) not in MOMENTS:
        # A record that lacks a field is no caller's, and the verifier would rightly find its fault trivial.
        is_record = kind_of(value) == "tuple" or (kind_of(value) in MAPS and len(parts) <= _LARGEST_RECORD)
        if not is_record:
            yield from (with_parts(value, parts[:start] + parts[end:]) for start, end in _cuts(len(parts)))
        for at, part in enumerate(parts[:8]):
            if kind_of(value) in MAPS:
                others = ([part[0], one] for one in _smaller_values(part[1]))
                yield from (with_parts(value, [*parts[:at], one, *parts[at + 1 :]]) for one in others)
            else:
                yield from (
                    with_parts(value, [*parts[:at], one, *parts[at + 1 :]]) for one in _smaller_values(part)
                )
    elif type(value) is int and abs(value) > 1:
        yield from (value // abs(value), value // abs(value) * (abs(value) // 10))
