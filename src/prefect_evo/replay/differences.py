"""How the outcomes of one program differ on two versions, and whether a caller would care."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from prefect_evo.evaluation.probe import differences as differences_in_words
from prefect_evo.replay.players import Called, Played
from prefect_evo.replay.programs import Program, Slot, Step, kind_of

Kind = Literal["result", "error", "wording", "state", "argument", "sharing", "end"]
_OF_A_WRONG_TYPE = {"TypeError", "AttributeError"}
_OF_THE_MACHINE = {"RecursionError", "MemoryError", "OverflowError"}
_ROOT = re.compile(r"\b[ra](\d+)")
_FIELD = re.compile(r"\.([a-zA-Z]\w*)\b(?!\()")
_PATTERN = re.compile(r"\(\?[:=!<]|^\W?re\.compile\(|^/.+/[a-z]*$")
_POSITION = re.compile(r"(?<=\.)(py|[cm]?[jt]s)\W{1,3}(line )?\d+(:\d+)?")
_TIME = re.compile(r"\d[\d.,]*\s*(?:[mnuµ]?s|secs?|seconds|cycles|[kMG]?i?B/s|\w*/s(?:ec)?)\b")


class Sort(NamedTuple):
    """The same for two differences of which one example is enough."""

    kind: Kind
    name: str
    is_trivial: bool


@dataclass(frozen=True)
class Difference:
    kind: Kind
    position: int
    name: str
    """That of the call in which it shows."""
    expression: str
    old: str
    new: str
    is_trivial: bool = False

    @property
    def is_another_error(self) -> bool:
        return self.kind == "wording" and self.old.partition(":")[0] != self.new.partition(":")[0]

    @property
    def sort(self) -> Sort:
        return Sort(self.kind, self.name, self.is_trivial)


class Judge:
    """Tells differences that matter from trivial ones, by what the recorded callers do."""

    def __init__(self, recorded: Program, is_mentioned: Callable[[str], bool]) -> None:
        self._is_mentioned = is_mentioned
        self._types = defaultdict[tuple[str, Slot], set[str]](set)
        self._errors = defaultdict[str, set[str]](set)
        self._refused: set[tuple[str, Slot, str]] = set()
        for step in recorded:
            self._errors[step.name].add(step.raised)
            for slot, value in step.slots.items():
                if step.raised:
                    self._refused.add((step.name, slot, kind_of(value)))
                else:
                    self._types[step.name, slot].add(kind_of(value))

    def differences(self, program: Program, old: Played, new: Played) -> list[Difference]:
        """Those that matter come first. Nothing is known of a program that the old code did not end."""
        if old.stopped or old == new:
            return []
        if new.stopped:
            how = {"time": "does not end in time", "memory": "runs out of memory", "crash": "crashes"}
            said = how.get(new.stopped, "writes a file, connects or starts a process")
            return [Difference("end", len(program) - 1, program[-1].name, "", "ends", said)]
        if not len(program) == len(old.steps) == len(new.steps):
            return []
        return sorted(self._all(program, old, new), key=lambda one: one.is_trivial)

    def _all(self, program: Program, old: Played, new: Played) -> Iterator[Difference]:
        is_unusual = False
        for position, (step, theirs, ours) in enumerate(zip(program, old.steps, new.steps, strict=True)):
            is_unusual = is_unusual or self._has_a_wrong_type(step)
            if not (theirs and ours) or _OF_THE_MACHINE.intersection(theirs.raised):
                if theirs or ours:
                    return
                continue
            if found := self._of_errors(step, position, theirs, ours, is_unusual=is_unusual):
                yield found
                if bool(theirs.raised) != bool(ours.raised):  # The two have parted.
                    return
            if not theirs.raised:
                for expression, before, now in _changed(theirs.seen, ours.seen, is_output=step.on_a_program):
                    is_trivial = is_unusual or _is_a_pattern(expression, before, now)
                    yield Difference("result", position, step.name, expression, before, now, is_trivial)
        yield from self._at_the_end(program, old, new, is_trivial=is_unusual or old.has_errors)

    def _of_errors(
        self, step: Step, position: int, theirs: Called, ours: Called, *, is_unusual: bool
    ) -> Difference | None:
        old, new = (_ending(one) for one in (theirs, ours))
        if not (theirs.raised or ours.raised) or old == new:
            return None
        expected = self._errors[step.name]
        is_trivial = is_unusual or bool(theirs.raised and theirs.raised[0] in _OF_A_WRONG_TYPE - expected)
        if theirs.raised and ours.raised:
            # A caller may catch the error that the tests expect. An input with two faults may give either.
            is_another = theirs.raised[0] not in ours.raised and ours.raised[0] not in expected
            if is_trivial or not (is_another and theirs.raised[0] in expected - _OF_A_WRONG_TYPE):
                return Difference("wording", position, step.name, "", old, new, is_trivial=True)
        return Difference("error", position, step.name, "", old, new, is_trivial)

    def _at_the_end(
        self, program: Program, old: Played, new: Played, *, is_trivial: bool
    ) -> Iterator[Difference]:
        def found(kind: Kind, expression: str, before: str, now: str) -> Difference:
            root = _ROOT.search(expression)
            position = min(int(root[1]), len(program) - 1) if root else 0
            is_private = kind != "argument" and not self._is_in_use(expression)
            is_private = is_private or _is_a_pattern(expression, before, now)
            name = program[position].name
            return Difference(kind, position, name, expression, before, now, is_trivial or is_private)

        yield from (found("state", *change) for change in _changed(old.state, new.state))
        yield from (found("argument", *change) for change in _changed(old.arguments, new.arguments))
        theirs, ours = ({f"{second} is {first}" for first, second in one.shared} for one in (old, new))
        yield from (found("sharing", one, "False", "True") for one in sorted(ours - theirs))
        if not ours - theirs:
            yield from (found("sharing", one, "True", "False") for one in sorted(theirs - ours))

    def _has_a_wrong_type(self, step: Step) -> bool:
        """Whether an argument is of a type that recorded callers pass only to see it refused."""
        for slot, value in step.slots.items():
            usual, kind = self._types.get((step.name, slot)), kind_of(value)
            if usual and kind not in usual and (step.name, slot, kind) in self._refused:
                return True
        return False

    def _is_in_use(self, expression: str) -> bool:
        """Fields often have public names and are for their object's own use, the fields of fields most."""
        sides = [_FIELD.findall(side) for side in expression.split(" is ")]
        return all(len(fields) < 2 and all(map(self._is_mentioned, fields)) for fields in sides)


def _is_a_pattern(expression: str, *texts: str) -> bool:
    """A regular expression in a field is a means. What it matches is compared where it is used."""
    return bool(_FIELD.search(expression)) and any(map(_PATTERN.search, texts))


def _ending(call: Called) -> str:
    if call.raised:
        return f"raises {call.raised[0]}: {call.message.strip()}".removesuffix(": ")
    return f"gives {next(iter(call.seen.values()), 'a result')}"


def _changed(
    old: Mapping[str, str], new: Mapping[str, str], *, is_output: bool = False
) -> Iterator[tuple[str, str, str]]:
    """What only one side has is a new or a hidden attribute, unless it is output."""
    if old == new:
        return
    for expression in {**old, **new}:
        if (expression in old and expression in new) or is_output or expression in ("printed", "callbacks"):
            before, now = old.get(expression, "(nothing)"), new.get(expression, "(nothing)")
            if before != now and not _is_alike(before, now, is_output=is_output):
                yield expression, before, now


def _is_alike(old: str, new: str, *, is_output: bool) -> bool:
    """Floats may differ by rounding, places in the code move, and a program may print how long it took."""
    old, new = _POSITION.sub("", old), _POSITION.sub("", new)
    if is_output:
        old, new = _TIME.sub("", old), _TIME.sub("", new)
    return not any(differences_in_words(old.split("\n"), new.split("\n")))
