"""What mutations start from: programs cut out of a recording, and the values that callers passed."""

import itertools
import json
import random
from collections import Counter, defaultdict

from prefect_evo.replay.programs import (
    Program,
    Slot,
    Step,
    Value,
    components,
    joined,
    key_of,
    kind_of,
    needed_by,
    renumbered,
    shape_of,
    size_of,
    size_of_program,
)
from prefect_evo.replay.recording import Recording

_LONGEST, _EARLIER_STEPS, _MOST_PROGRAMS, _OF_THE_BENCHMARK = 40, 12, 3000, 60
_LONGEST_PART = 600
_MOST_SIZE, _SIZE_OF_A_STEP, _MOST_VALUES, _LARGEST_VALUE = 2_500_000, 120, 150, 5000


class Seeds:
    def __init__(self, recording: Recording, rng: random.Random) -> None:
        self._rng = rng
        self.of_benchmark = self._varied(recording.benchmark, _OF_THE_BENCHMARK)
        programs = _in_turn([self.of_benchmark, self._varied(recording.steps, _MOST_PROGRAMS)])
        self.programs = sorted(programs, key=_bulk)
        """Any start of the list has small programs of as many kinds as can be."""
        self.steps = {step.id: step for step in joined([recording.steps, recording.benchmark[:2000]])}
        self.values = defaultdict[tuple[str, Slot], dict[str, Value]](dict)
        """Those that calls accepted, by the call's name and the argument."""
        self.by_member = defaultdict[str, list[Step]](list)
        self.classes: dict[int, str] = classes_in([*self.steps.values()])
        accepted = [step for step in self.steps.values() if not step.raised]
        taken = Counter[tuple[str, Slot, str]]()
        for step in rng.sample(accepted, len(accepted)):  # So that no one loop fills a pool.
            if step.member:
                self.by_member[step.member].append(step)
            for slot, value in step.slots.items():
                values, place = self.values[step.name, slot], (step.name, slot, kind_of(value))
                if taken[place] < _MOST_VALUES and size_of(value) < _LARGEST_VALUE:
                    taken[place] += (key := json.dumps(value)) not in values
                    values[key] = value

    def _varied(self, steps: Program, most: int) -> list[Program]:
        shapes = defaultdict[tuple[str, ...], dict[str, Program]](dict)
        groups = components(steps)
        for program in (one for group in self._rng.sample(groups, len(groups)) for one in self._cut(group)):
            if len(same := shapes[shape_of(program)]) < most:
                same[key_of(program)] = renumbered(program)
        programs, room = [], _MOST_SIZE
        for program in _in_turn([[*same.values()] for same in shapes.values()])[:most]:
            if (size := size_of_program(program) + _SIZE_OF_A_STEP * len(program)) < room:
                programs.append(program)
                room -= size
        return programs

    def _cut(self, group: list[Step]) -> list[Program]:
        """A long group stays whole too, since some faults need all of it."""
        parts: list[Program] = [group]
        if len(group) > _LONGEST // 4:
            steps = {step.id: step for step in group}
            for end in self._rng.sample(range(len(group)), min(len(group) // 4, _LONGEST)):
                start = max(end - self._rng.choice([0, 2, _EARLIER_STEPS]), 0)
                parts.append(needed_by(steps, (step.id for step in group[start : end + 1])))
                if len(parts[-1]) > _LONGEST_PART:  # Each result rests on the last, so only a start is short.
                    return [group[:length] for length in (_EARLIER_STEPS, _LONGEST, _LONGEST_PART)]
        return parts


def classes_in(program: Program) -> dict[int, str]:
    """The class of each step's result, where a call shows it."""
    classes = {step.id: step.name.rpartition(".")[2] for step in program if step.do == "new"}
    for step in program:
        if step.member and step.receiver is not None:
            classes.setdefault(step.receiver, step.name.rpartition(".")[0])
    return classes


def _bulk(program: Program) -> tuple[bool, bool]:
    is_large = len(program) > _LONGEST or size_of_program(program) > _LARGEST_VALUE // 3
    return is_large, len(program) > _EARLIER_STEPS


def _in_turn(lists: list[list[Program]]) -> list[Program]:
    return [one for row in itertools.zip_longest(*lists) for one in row if one]
