"""Programs: lists of calls, in the form that `workers/README.md` describes for every language."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

Value = Any
Slot = int | str
"""The position or the name of an argument."""
TEXTS = ("bytes", "bytearray", "BytesIO", "StringIO", "Buffer", "Uint8Array", "file")
OPAQUE = ("ref", "name", "pickle", "callback", "number", "undefined", "RegExp", "Decimal", "bigint", "Path")
MAPS = ("dict", "Map")
MOMENTS = ("datetime", "date", "time", "timedelta", "timezone")


class Step(NamedTuple):
    id: int
    name: str
    do: str
    on: Value
    member: str | None = ""
    args: Sequence[Value] = ()
    options: dict[str, Value] = {}  # noqa: RUF012 - no step is ever changed.
    gave: bool = False
    raised: str = ""
    times: int = 1

    @property
    def slots(self) -> dict[Slot, Value]:
        return {**dict(enumerate(self.args)), **self.options}  # type: ignore[dict-item]

    @property
    def receiver(self) -> int | None:
        """The id of the step on whose very result it is made."""
        if kind_of(self.on) == "ref" and len(self.on["v"]) == 1:
            return int(self.on["v"][0])
        return None

    @property
    def on_a_program(self) -> bool:
        return type(self.on) is list

    @property
    def refs(self) -> list[int]:
        found = []
        for value in (self.on, *self.args, *self.options.values()):
            if type(value) is dict and value["t"] == "ref":
                found.append(value["v"][0])
            elif type(value) in (list, dict):
                found += refs_in(value)
        return found

    def with_slot(self, slot: Slot, value: Value) -> "Step":
        if isinstance(slot, str):
            return self._replace(options={**self.options, slot: value})
        return self._replace(args=[*self.args[:slot], value, *self.args[slot + 1 :]])

    def with_values(self, change: Callable[[Value], Value]) -> "Step":
        options = {name: change(value) for name, value in self.options.items()}
        return self._replace(args=[change(value) for value in self.args], options=options)

    def with_ids(self, new_id: Callable[[int], int]) -> "Step":
        def change(value: Value) -> Value:
            if kind_of(value) == "ref":
                return {**value, "v": [new_id(value["v"][0]), *value["v"][1:]]}
            parts = parts_of(value)
            return value if parts is None else with_parts(value, [change(part) for part in parts])

        step = self.with_values(change)._replace(on=change(self.on)) if self.refs else self
        return step._replace(id=new_id(self.id))

    def as_json(self) -> dict[str, Value]:
        fields = {"id": self.id, "do": self.do, "on": self.on, "member": self.member, "args": self.args}
        return fields | {"name": self.name, "options": self.options, "times": self.times}


Program = Sequence[Step]


def kind_of(value: Value) -> str:
    return str(value["t"]) if type(value) is dict else type(value).__name__


def text_of(value: Value) -> str | None:
    """The content of a string, or of bytes of any kind."""
    if type(value) is str:
        return value
    return value["v"] if kind_of(value) in TEXTS else None


def with_text(value: Value, text: str) -> Value:
    if type(value) is str:
        return text
    if value["t"] != "StringIO" and not text.isascii():
        text = "".join(
            one if one <= "\xff" else one.encode(errors="replace").decode("latin-1") for one in text
        )
    return {**value, "v": text}


def parts_of(value: Value) -> list[Value] | None:
    """The items of a collection. Those of a map are pairs."""
    if type(value) is list:
        return value
    if type(value) is dict and value["t"] not in OPAQUE and type(value["v"]) is list:
        return value["v"]
    return None


def with_parts(value: Value, parts: list[Value]) -> Value:
    return parts if type(value) is list else {**value, "v": parts}


def leaves_of(value: Value) -> Iterator[Value]:
    if (parts := parts_of(value)) is None:
        yield value
        return
    for part in parts:
        if type(part) in (list, dict):
            yield from leaves_of(part)
        else:
            yield part


def refs_in(value: Value) -> Iterator[int]:
    return (leaf["v"][0] for leaf in leaves_of(value) if type(leaf) is dict and leaf["t"] == "ref")


def size_of(value: Value) -> int:
    """Its characters and other leaves."""
    return sum(len(text_of(leaf) or "") + 1 for leaf in leaves_of(value))


def size_of_program(program: Program) -> int:
    return sum(1 + size_of([*step.slots.values()]) for step in program)


def key_of(program: Program) -> str:
    """The same for two programs that make the same calls."""
    return json.dumps([step[2:7] + step[9:] for step in renumbered(program)])


def renumbered(program: Program, start: int = 0) -> list[Step]:
    """With its positions as ids, counted from `start`."""
    ids: dict[int, int] = {}
    steps = []
    for position, step in enumerate(program, start):
        is_in_place = step.id == position and all(ids.get(old) == old for old in step.refs)
        steps.append(
            step if is_in_place else step.with_ids(lambda old: ids.get(old, -1))._replace(id=position)
        )
        ids[step.id] = position
    return steps


def joined(programs: Iterable[Program]) -> list[Step]:
    steps: list[Step] = []
    for program in programs:
        steps += renumbered(program, len(steps))
    return steps


def without(program: Program, dropped: Iterable[int]) -> list[Step]:
    """Less the steps at these positions, and those that depend on them."""
    steps = renumbered(program)
    gone = {-1, *dropped}
    for step in steps:
        if not gone.isdisjoint(step.refs):
            gone.add(step.id)
    return [step for step in steps if step.id not in gone]


def needed_by(steps: dict[int, Step], wanted: Iterable[int]) -> list[Step]:
    """These steps, and those that make their objects, in order."""
    found, pending = set[int](), [*wanted]
    while pending:
        if (one := pending.pop()) in steps and one not in found:
            found.add(one)
            pending += steps[one].refs
    return [steps[one] for one in sorted(found)]


def components(steps: Program) -> list[list[Step]]:
    """The groups of steps that share objects, in the order of their first steps."""
    leaders = {step.id: step.id for step in steps}

    def leader(one: int) -> int:
        while leaders[one] != one:
            leaders[one] = leaders[leaders[one]]
            one = leaders[one]
        return one

    for step in steps:
        for other in step.refs:
            leaders[leader(step.id)] = leader(other)
    groups = defaultdict[int, list[Step]](list)
    for step in steps:
        groups[leader(step.id)].append(step)
    return list(groups.values())


def shape_of(program: Program) -> tuple[str, ...]:
    """The names of its calls."""
    return tuple(sorted({step.name for step in program}))
