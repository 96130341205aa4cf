"""Workloads to time: the benchmark's calls, and other uses of the changed code."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from prefect_evo.replay.fresh import LEVELS, fresh, resized
from prefect_evo.replay.players import Workload
from prefect_evo.replay.programs import (
    Program,
    Step,
    components,
    joined,
    key_of,
    leaves_of,
    needed_by,
    renumbered,
    shape_of,
    size_of_program,
)
from prefect_evo.replay.versions import Versions
from prefect_evo.text import count, roughly

_SAMPLE_SECONDS, _SHORT_SECONDS, _LONGEST_SECONDS = 0.1, 0.012, 2.0
_MOST_SIZE, _MOST_UNITS, _ENOUGH_UNITS = 2_000_000, 3000, 8
_FULL_STEPS, _FULL_SIZE = 20_000, 5_000_000
"""A recorder stops at about these."""
_PUMPED, _PUMPED_SIZE = 16, 40_000
_SIZES = (0.1, 0.01, 0.002, 8)
_SMALLEST, _LARGEST = 100, 1_000_000
_MOST_KINDS, _LONG_LIFE, _LONG_HISTORY = 8, 10_000, 500


class Use(NamedTuple):
    """A workload, with a program that stands for it."""

    program: Program
    workload: Workload
    units: int = 1
    """How many programs like that it times."""

    def describe_size(self) -> str:
        size = size_of_program(self.program)
        leaves = sum(1 for step in self.program for _ in leaves_of([*step.slots.values()]))
        if size < 4 * leaves:
            return count(leaves, "value")
        return roughly(size / 1000, "kB", 2) if size >= 1000 else count(size, "byte")

    def weighed(self) -> Workload:
        """A repeated call gets its whole life, half of it before the scales are read."""
        workload = self.workload
        if workload.steps[0].times > 1:
            life = [workload.steps[0]] * 20
            workload = Workload(life, [*workload.prepare, *life])
        return replace(workload, limit=0.4, weigh=True)


class _Trial(NamedTuple):
    errors: int
    seconds: float


class Workloads:
    def __init__(self, versions: Versions) -> None:
        self._versions, self._rng = versions, versions.context.rng
        self._groups = [_thinned(group) for group in components(versions.recording.benchmark)]
        self._distinct = {key_of(group): group for group in self._groups}

    @cached_property
    def _shapes(self) -> dict[tuple[str, ...], list[str]]:
        shapes = defaultdict[tuple[str, ...], list[str]](list)
        for key, group in self._distinct.items():
            shapes[shape_of(group)].append(key)
        return dict(itertools.islice(shapes.items(), 40))

    @cached_property
    def _seconds(self) -> dict[tuple[str, ...], float]:
        """What one program of each shape takes on the old code. Left out: those that fail, or take too long."""
        some = {shape: self._first(keys, 40) for shape, keys in self._shapes.items()}
        workloads = [
            Workload(joined(one), limit=_LONGEST_SECONDS if len(one) == 1 else 0.1) for one in some.values()
        ]
        costs, found = self._versions.old.time(workloads).workloads, {}
        for (shape, programs), workload, cost in zip(some.items(), workloads, costs, strict=True):
            is_as_recorded = all(workload.steps[at].raised for at in cost.errors)
            if cost.done and is_as_recorded and not cost.stopped:
                each = (
                    min(cost.wall, 2 * cost.cpu + cost.wall / 2)
                    * len(workload.steps)
                    / cost.done
                    / len(programs)
                )
                if each < _LONGEST_SECONDS:
                    found[shape] = max(each, 1e-7)
        return found

    @property
    def seconds(self) -> float:
        """About how long all recorded calls of the benchmark take."""
        return sum(self._seconds.get(shape_of(group), 0) for group in self._groups)

    @property
    def is_whole(self) -> bool:
        """Whether every kind of call that the benchmark makes can be timed."""
        recording = self._versions.recording
        is_cut = len(recording.benchmark) >= _FULL_STEPS or size_of_program(recording.benchmark) >= _FULL_SIZE
        has_all = len(self._seconds) == len({shape_of(group) for group in self._groups})
        return has_all and not (is_cut or recording.missed_in_benchmark)

    @cached_property
    def _sample(self) -> list[str]:
        """The same share of the distinct programs of each shape, in their order."""
        total = sum(each * len(self._shapes[shape]) for shape, each in self._seconds.items())
        share = min(_SAMPLE_SECONDS / (total or 1), _MOST_UNITS / (len(self._distinct) or 1), 1)
        chosen = set[str]()
        for shape in self._seconds:
            keys = self._shapes[shape]
            chosen.update(keys[: len(self._first(keys, max(round(len(keys) * share), 1)))])
        return [key for key in self._distinct if key in chosen]

    def as_recorded(self, *, again: bool) -> Workload:
        """The benchmark's distinct programs, for the first time or once more."""
        steps = joined(self._distinct[key] for key in self._sample)
        return Workload(steps, steps if again else (), 2 * _LONGEST_SECONDS, alone=True)

    def fresh(self) -> Workload | None:
        """Like the benchmark, with no input that the code has seen, and with the results used.

        Where it is only a part of the benchmark, a fifth of each shape first warms the code up.
        """
        warm, timed, seen = list[Program](), list[Program](), Counter[tuple[str, ...]]()
        is_part = len(self._sample) < len(self._groups)
        for program in self._fresh_sample:
            seen[shape := shape_of(program)] += 1
            (warm if is_part and seen[shape] % 5 == 2 else timed).append(program)
        steps, start = joined([*warm, *timed]), sum(map(len, warm))
        return (
            Workload(steps[start:], steps[:start], 2 * _LONGEST_SECONDS, use=True, alone=True)
            if timed
            else None
        )

    def sizes(self) -> dict[int, Use]:
        """The benchmark's heaviest kind of program, by the size of its input."""
        if not self._seconds:
            return {}
        shape = max(self._seconds, key=lambda one: self._seconds[one] * len(self._shapes[one]))
        programs = sorted(self._first(self._shapes[shape], 9), key=size_of_program)
        program, seconds = programs[len(programs) // 2], self._seconds[shape]
        size = size_of_program(program)
        ways: dict[float, list[Program]] = {1: [program]}
        for factor in _SIZES:
            if _SMALLEST <= size * factor <= _LARGEST and seconds * factor < 0.3:
                some = itertools.islice(resized(program, factor, self._rng), 12)
                ways[factor] = [one for one in some if size_of_program(one) < 3 * factor * size]
        every = [one for some in ways.values() for one in some]
        trials = dict(zip(map(id, every), self._trials(every), strict=True))
        usual, found = trials[id(program)], []
        for factor, candidates in ways.items():
            # An input that takes far less time for its size was refused, though perhaps without an error.
            fit = (one for one in candidates if trials[id(one)].errors <= usual.errors)
            fit = (one for one in fit if trials[id(one)].seconds > usual.seconds * factor / 4)
            found += [(one, trials[id(one)].seconds) for one in itertools.islice(fit, 1)]
        uses = self._repeated(found) if len(found) > 1 else []
        return {size_of_program(use.program): use for use in uses}

    def others(self) -> list[Use]:
        """One for each kind of recorded program that reaches the change, and the slowest mutated ones."""
        kinds = defaultdict[str, list[Program]](list)
        for program in self._versions.reaching:
            if len(program) < _LONG_HISTORY and not any(step.raised for step in program):
                kinds[program[-1].name].append(program)
        programs = [max(some[:20], key=size_of_program) for some in kinds.values()][:_MOST_KINDS]
        programs += [*self._versions.slower, *self._pumped()]
        # To make such an object is only half of a use, and may prepare the other half.
        in_use = {step.name.partition(".")[0] for step in self._versions.recording.benchmark if step.member}
        programs = [one for one in programs if not (one[-1].do == "new" and one[-1].name in in_use)]
        trials = zip(programs, self._trials(programs), strict=True)
        return self._repeated(
            [(one, trial.seconds) for one, trial in trials if not trial.errors and trial.seconds < 0.3]
        )

    def _pumped(self) -> list[Program]:
        """Of small programs with their input made very long, the two that seem to lose the most."""
        small = [one for one in self._versions.reaching if 10 < size_of_program(one) < 3000 and len(one) < 10]
        pumped = list[Program]()
        for program in self._rng.sample(small, min(len(small), _PUMPED)):
            ways = [*resized(program, _PUMPED_SIZE / size_of_program(program), self._rng)]
            pumped += self._rng.sample(ways, min(len(ways), 1 + _PUMPED // len(small)))
        workloads = [Workload(one, limit=0.05) for one in pumped]
        old = self._versions.old.time(workloads).workloads if workloads else []
        valid = [at for at, cost in enumerate(old) if cost.done == len(pumped[at]) and not cost.errors]
        new = self._versions.new.time([workloads[at] for at in valid]).workloads if valid else []
        losses = {at: cost.cpu / (old[at].cpu + 1e-3) for at, cost in zip(valid, new, strict=True)}
        losses |= {at: math.inf for at, cost in zip(valid, new, strict=True) if cost.stopped == "time"}
        return [pumped[at] for at in sorted(losses, key=losses.__getitem__)[-2:] if losses[at] > 1.3]

    def long_lives(self) -> list[Use]:
        """Each method that is recorded for the benchmark's busiest object, many times on that object."""
        groups = [self._distinct[key] for key in self._sample]
        found: dict[str, Use] = {}
        changed = self._versions.changed_words
        for program in [*sorted(groups, key=len)[-2:], *self._versions.reaching[:200]]:
            steps: Program = renumbered(program) if len(program) < _LONG_HISTORY or not found else []
            for step in self._methods_on_the_busiest(steps):
                # Building a large object again and again is only worth it for a method that has changed.
                is_worth_it = len(steps) < _LONG_HISTORY or (step.member in changed and len(found) < 3)
                if step.name not in found and len(found) < _MOST_KINDS and is_worth_it:
                    life = step._replace(id=len(steps), times=_LONG_LIFE // 20)
                    found[step.name] = Use([*steps, life], Workload([life] * 20, steps, 0.15))
        costs = self._versions.old.time([use.workload for use in found.values()]).workloads if found else []
        uses = []
        for use, cost in zip(found.values(), costs, strict=True):
            if cost.done > 2 and not cost.errors:
                steps = use.workload.steps[
                    : max(min(int(cost.done * 3 * _SHORT_SECONDS / cost.wall), cost.done), 2)
                ]
                uses.append(
                    Use(use.program, Workload(steps, use.workload.prepare, 1), len(steps) * steps[0].times)
                )
        return uses

    def _methods_on_the_busiest(self, steps: Program) -> Iterator[Step]:
        made = [step for step in steps if step.receiver is not None and step.member and not step.raised]
        if not made:
            return
        ((busiest, _),) = Counter(step.receiver for step in made).most_common(1)
        last = next(step for step in reversed(made) if step.receiver == busiest)
        yield from {step.name: step for step in made if step.receiver == last.receiver and step.gave}.values()
        owner = last.name.rpartition(".")[0]
        for step in self._recorded_calls:
            if (
                step.name.startswith(f"{owner}.")
                and step.gave
                and len(step.refs) == 1
                and step.receiver is not None
            ):
                with_key = step.args and last.args and not last.refs[1:]
                yield (step.with_slot(0, last.args[0]) if with_key else step)._replace(on=last.on)

    @cached_property
    def _recorded_calls(self) -> list[Step]:
        """One of each name."""
        return [*{one.name: one for one in self._versions.recording.steps if not one.raised}.values()]

    def many_inputs(self) -> Use | None:
        """Distinct inputs like the benchmark's, for as long as a bounded cache takes to fill."""
        sample = [self._distinct[key] for key in self._sample]
        if (
            not sample
            or self._sample_seconds / len(sample) * _LONG_LIFE > 1
            or size_of_program(sample[0]) > 200
        ):
            return None
        keywords = self._versions.keywords
        salted = ((program, salt) for salt in range(1, 100) for program in sample)
        programs = [
            fresh(program, salt, 0, keywords) for program, salt in itertools.islice(salted, _LONG_LIFE)
        ]
        steps, half = joined(programs), sum(map(len, programs[: len(programs) // 2]))
        return Use(sample[0], Workload(steps[half:], steps[:half], 1), len(programs) // 2)

    @property
    def _sample_seconds(self) -> float:
        return sum(self._seconds[shape_of(self._distinct[key])] for key in self._sample) or 1

    @cached_property
    def _fresh_sample(self) -> list[Program]:
        """A benchmark that repeats a few inputs gets as many variants of them."""
        sample = [self._distinct[key] for key in self._sample]
        repeats = len(self._groups) // (len(self._distinct) or 1)
        wanted = _SAMPLE_SECONDS / self._sample_seconds
        variants = max(min(repeats, int(wanted) + 2, 200), 1) if len(sample) < _ENOUGH_UNITS else 1
        programs = self._nudged([(program, salt) for salt in range(variants) for program in sample])
        return [*{key_of(program): program for program in programs}.values()]

    def _first(self, keys: Sequence[str], most: int) -> list[Program]:
        """As many of the first as a job may hold."""
        sizes = itertools.accumulate(len(key) for key in keys[:most])
        number = sum(size <= 2 * _MOST_SIZE for size in sizes)
        return [self._distinct[key] for key in keys[: max(number, 1)]]

    def _repeated(self, timed: Sequence[tuple[Program, float]]) -> list[Use]:
        """For each program, enough fresh variants to time, after some that warm the code up."""
        wanted = _SHORT_SECONDS * (5 if self._versions.language == "node" else 1)
        numbers = [
            max(min(int(wanted / (seconds + 1e-6)) + 1, 200, _MOST_SIZE // 8 // size_of_program(one)), 1)
            for one, seconds in timed
        ]
        salted = [
            (one, salt)
            for (one, _), number in zip(timed, numbers, strict=True)
            for salt in range(number + number // 3 + 1)
        ]
        variants, uses = iter(self._nudged(salted)), []
        for (program, _), number in zip(timed, numbers, strict=True):
            some = [*itertools.islice(variants, number + number // 3 + 1)]
            steps, start = joined(some), sum(map(len, some[:-number]))
            uses.append(Use(program, Workload(steps[start:], steps[:start], 1), number))
        return uses

    def _nudged(self, salted: Sequence[tuple[Program, int]]) -> list[Program]:
        """For each, the boldest variant that the old code accepts as it does the program itself."""
        keywords = self._versions.keywords
        found: list[Program] = [program for program, _ in salted]
        pending = list(range(len(salted)))
        for level in range(LEVELS):
            variants = [fresh(*salted[at], level, keywords) for at in pending]
            errors = self._errors(variants)
            left = []
            for at, variant, number in zip(pending, variants, errors, strict=True):
                program = salted[at][0]
                if number <= sum(bool(step.raised) for step in program) + len(program) // 50:
                    found[at] = variant
                else:
                    left.append(at)
            if not (pending := left):
                break
        return found

    def _errors(self, programs: Sequence[Program]) -> list[int]:
        """How many calls of each the old code refuses, or has no time for."""
        steps = joined(programs)
        (cost,) = self._versions.old.time([Workload(steps, limit=_LONGEST_SECONDS + 1)]).workloads
        failed = {*cost.errors, *range(cost.done, len(steps))}
        ends = itertools.pairwise([0, *itertools.accumulate(map(len, programs))])
        return [len(failed.intersection(range(start, end))) for start, end in ends]

    def _trials(self, programs: Sequence[Program]) -> list[_Trial]:
        """Each on its second run."""
        workloads = [Workload(one, one, limit=0.4) for one in programs]
        costs = self._versions.old.time(workloads).workloads if programs else []
        return [
            _Trial(len(cost.errors) + len(one) - cost.done, cost.wall)
            for one, cost in zip(programs, costs, strict=True)
        ]


def _thinned(group: list[Step]) -> list[Step]:
    """A very long group with fewer of the calls that only give a result: the first few of each name."""
    share, needed = _MOST_UNITS / len(group), {one for step in group for one in step.refs}
    if share >= 1:
        return group
    room = {name: share * calls for name, calls in Counter(step.name for step in group).items()}
    kept = []
    for step in (step for step in group if step.id not in needed):
        room[step.name] -= 1
        if room[step.name] > -1 or not step.gave:
            kept.append(step.id)
    return needed_by({step.id: step for step in group}, kept)


def workloads_of(versions: Versions) -> Workloads:
    return versions.context.once(f"workloads {versions.language}", lambda: Workloads(versions))
