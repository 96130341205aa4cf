"""A sample of the benchmark's calls that is quick to time: as recorded, and on fresh inputs."""

import itertools
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property

from prefect_evo.replay.players import Workload
from prefect_evo.replay.programs import (
    Program,
    Step,
    components,
    joined,
    key_of,
    needed_by,
    shape_of,
    size_of_program,
)
from prefect_evo.replay.trials import after, nudged
from prefect_evo.replay.versions import Versions

Shape = tuple[str, ...]
_SECONDS, _LONGEST_PROGRAM, _LIMIT = 0.1, 2.0, 4.0
_MOST_CHARACTERS, _MOST_PROGRAMS, _MOST_STEPS, _MOST_SHAPES = 4_000_000, 3000, 3000, 40
_ENOUGH_PROGRAMS, _MOST_VARIANTS = 8, 200
_LARGEST_GROUP = 60_000
_MOST_PASSES = 3
"""Before a repeat is timed. A cache may only take an input that it has met before."""
_FULL_STEPS, _FULL_SIZE = 20_000, 5_000_000
"""A recorder stops at about these."""


class Sample:
    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        groups = [_thinned(group) for group in components(versions.recording.benchmark)]
        self._groups = [_start_of(group) for group in groups]
        self._has_cut_a_chain = sum(map(len, self._groups)) < sum(map(len, groups))
        self._distinct = {key_of(group): group for group in self._groups}
        self._keys = defaultdict[Shape, list[str]](list)
        for key, group in self._distinct.items():
            self._keys[shape_of(group)].append(key)

    @cached_property
    def programs(self) -> list[Program]:
        """The same share of the distinct programs of each shape, in their order."""
        total = sum(self._seconds_of_all(shape) for shape in self._seconds)
        share = min(_SECONDS / (total or 1), _MOST_PROGRAMS / (len(self._distinct) or 1), 1)
        chosen = set[str]()
        for shape in self._seconds:
            chosen.update(self._first(shape, max(round(len(self._keys[shape]) * share), 1)))
        return [program for key, program in self._distinct.items() if key in chosen]

    @property
    def seconds(self) -> float:
        return sum(map(self.seconds_of, self.programs))

    @property
    def seconds_of_benchmark(self) -> float:
        """About how long all of its recorded calls take."""
        return sum(map(self.seconds_of, self._groups))

    @property
    def is_whole(self) -> bool:
        """Whether it has every kind of call that the benchmark makes."""
        recording = self._versions.recording
        is_cut = len(recording.benchmark) >= _FULL_STEPS or size_of_program(recording.benchmark) >= _FULL_SIZE
        lacks_calls = is_cut or self._has_cut_a_chain or recording.missed_in_benchmark
        return len(self._seconds) == len(self._keys) and not lacks_calls

    def seconds_of(self, program: Program) -> float:
        return self._seconds.get(shape_of(program), 0)

    def typical(self) -> Program | None:
        """One of middling size, of the shape that takes the most time."""
        if not self._seconds:
            return None
        keys = self._first(max(self._seconds, key=self._seconds_of_all), 9)
        return sorted((self._distinct[key] for key in keys), key=size_of_program)[len(keys) // 2]

    def as_recorded(self, *, again: bool) -> Workload:
        """For the first time, or again for long enough to time."""
        if not again:
            return Workload(joined(self.programs), limit=_LIMIT, alone=True)
        room = _MOST_CHARACTERS // 4 // sum(map(size_of_program, self.programs))
        times = max(min(int(_SECONDS / 5 / self.seconds), _MOST_PROGRAMS // len(self.programs), room), 1)
        passes = min(max(len(self._groups) // len(self._distinct) - 1, 1), _MOST_PASSES)
        return replace(after(self.programs * passes, self.programs * times, _LIMIT), alone=True)

    def fresh(self) -> Workload | None:
        """With no input that the code has seen, and with the results used.

        Where it is only a part of the benchmark, a fifth of each shape first warms the code up.
        """
        if not self.programs:
            return None
        warm_up, timed, seen = list[Program](), list[Program](), Counter[Shape]()
        for program in self._variants():
            seen[shape := shape_of(program)] += 1
            if len(self.programs) < len(self._groups) and seen[shape] % 5 == 2:
                warm_up.append(program)
            else:
                timed.append(program)
        return replace(after(warm_up, timed, _LIMIT), use=True, alone=True)

    def _variants(self) -> list[Program]:
        """A short benchmark gets enough to time, and one that repeats a few inputs as many as it has."""
        number = min(int(_SECONDS / 2 / self.seconds), _MOST_PROGRAMS // len(self.programs), _MOST_VARIANTS)
        if len(self.programs) < _ENOUGH_PROGRAMS:
            repeats = len(self._groups) // len(self._distinct)
            number = max(number, min(repeats, int(_SECONDS / self.seconds) + 2, _MOST_VARIANTS))
        number = max(min(number, _MOST_CHARACTERS // 4 // sum(map(size_of_program, self.programs))), 1)
        variants = nudged(self._versions, [(one, salt) for salt in range(number) for one in self.programs])
        return [*{key_of(one): one for one in variants}.values()]

    @cached_property
    def _seconds(self) -> dict[Shape, float]:
        """What one program of each shape takes on the old code, unless it fails or takes too long."""
        some = {shape: self._first(shape, 40) for shape in itertools.islice(self._keys, _MOST_SHAPES)}
        workloads = []
        for keys in some.values():
            limit = _LONGEST_PROGRAM if len(keys) == 1 else _SECONDS
            workloads.append(Workload(joined(self._distinct[key] for key in keys), limit=limit))
        found = {}
        for shape, workload, cost in zip(some, workloads, self._versions.old.time(workloads), strict=True):
            if cost.done and all(workload.steps[at].raised for at in cost.errors):
                programs_done = len(some[shape]) * cost.done / len(workload.steps)
                if (each := cost.seconds / programs_done) < _LONGEST_PROGRAM:
                    found[shape] = max(each, 1e-7)
        return found

    def _seconds_of_all(self, shape: Shape) -> float:
        return self._seconds[shape] * len(self._keys[shape])

    def _first(self, shape: Shape, most: int) -> list[str]:
        """The keys of as many of its first programs as a job may hold."""
        keys = self._keys[shape][:most]
        number = sum(size <= _MOST_CHARACTERS for size in itertools.accumulate(map(len, keys)))
        return keys[: max(number, 1)]


def sample_of(versions: Versions) -> Sample:
    return versions.context.once(f"sample {versions.language}", lambda: Sample(versions))


def _start_of(group: list[Step]) -> list[Step]:
    """Thinning leaves a chain whole, in which each result rests on the last. A large one is cut short."""
    if len(group) <= _MOST_STEPS or size_of_program(group) <= _LARGEST_GROUP:
        return group
    return group[: max(len(group) * _LARGEST_GROUP // size_of_program(group), _MOST_STEPS // 2)]


def _thinned(group: list[Step]) -> list[Step]:
    """A very long group with fewer of the calls that only give a result: the first few of each name."""
    share, needed = _MOST_STEPS / len(group), {one for step in group for one in step.refs}
    if share >= 1:
        return group
    room = {name: share * calls for name, calls in Counter(step.name for step in group).items()}
    kept = []
    for step in (step for step in group if step.id not in needed):
        room[step.name] -= 1
        if room[step.name] > -1 or not step.gave:
            kept.append(step.id)
    return needed_by({step.id: step for step in group}, kept)
