"""Other uses of the changed code than the benchmark's: other sizes, other calls and long lives."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from prefect_evo.replay.fresh import fresh
from prefect_evo.replay.players import Workload
from prefect_evo.replay.programs import Program, Step, leaves_of, renumbered, size_of_program
from prefect_evo.replay.sample import sample_of
from prefect_evo.replay.sizes import resized
from prefect_evo.replay.trials import Trial, after, nudged, trials
from prefect_evo.replay.versions import Versions
from prefect_evo.text import count, roughly

_SECONDS = {"python": 0.012, "node": 0.06, "command": 0.012}
"""For timing one use. A compiler that works at run time needs longer to settle."""
_LONGEST_SECONDS, _MOST_VARIANTS, _MOST_SIZE = 0.3, 200, 250_000
_FACTORS, _SMALLEST, _LARGEST = (0.1, 0.01, 0.002, 8), 100, 1_000_000
_PUMPED, _PUMPED_SIZE, _SUSPECT = 16, 40_000, 1.3
_PUMPED_AT_ONCE, _PUMPING_SECONDS = 8, 3
_MOST_KINDS, _LONG_HISTORY = 8, 500
_LONG_LIFE, _PARTS_OF_A_LIFE = 10_000, 20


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
        """A repeated call gets a whole life before its memory is watched, and one after."""
        workload = self.workload
        if workload.steps[0].times > 1:
            life = [workload.steps[0]] * _PARTS_OF_A_LIFE
            workload = Workload(life, [*workload.prepare, *life])
        return replace(workload, limit=0.4, weigh=True)


def other_sizes(versions: Versions) -> list[Use]:
    """The benchmark's typical program at each size for which the old code takes one, the largest first."""
    sample = sample_of(versions)
    if not (program := sample.typical()):
        return []
    size, ways = size_of_program(program), list[tuple[float, Program]]()
    for factor in _FACTORS:
        if _SMALLEST <= size * factor <= _LARGEST and sample.seconds_of(program) * factor < _LONGEST_SECONDS:
            some = itertools.islice(resized(program, factor, versions.context.rng), 12)
            ways += [(factor, one) for one in some if size_of_program(one) < 3 * factor * size]
    if not ways:
        return []
    usual, *others = trials(versions, [program, *(one for _, one in ways)])
    found = {1.0: usual}
    for (factor, _), trial in zip(ways, others, strict=True):
        # An input that takes far less time for its size was refused, though perhaps without an error.
        if trial.errors <= usual.errors and trial.seconds > usual.seconds * factor / 4:
            found.setdefault(factor, trial)
    return _repeated(versions, [found[factor] for factor in sorted(found, reverse=True)])


def other_calls(versions: Versions) -> list[Use]:
    """One for each kind of recorded program that reaches the change, and the slowest mutated ones."""
    kinds = defaultdict[str, list[Program]](list)
    for program in versions.reaching:
        if len(program) < _LONG_HISTORY and not any(step.raised for step in program):
            kinds[program[-1].name].append(program)
    programs = [max(some[:20], key=size_of_program) for some in kinds.values()][:_MOST_KINDS]
    programs += [*versions.slower, *_pumped(versions)]
    # To make such an object is only half of a use, and may prepare the other half.
    in_use = {step.name.partition(".")[0] for step in versions.recording.benchmark if step.member}
    programs = [one for one in programs if not (one[-1].do == "new" and one[-1].name in in_use)]
    valid = [one for one in trials(versions, programs) if not one.errors and one.seconds < _LONGEST_SECONDS]
    return _repeated(versions, valid)


def long_lives(versions: Versions) -> list[Use]:
    """Each recorded method of a program's busiest object, many times on that object."""
    simple = (one for one in versions.recording.steps if one.gave and one.refs == [one.receiver])
    recorded = [*{one.name: one for one in simple}.values()]
    found: dict[str, Use] = {}
    for program in [*sorted(sample_of(versions).programs, key=len)[-2:], *versions.reaching[:200]]:
        is_long = len(program) >= _LONG_HISTORY
        if is_long and found:
            continue
        steps = renumbered(program)
        for step in _calls_on_the_busiest(steps, recorded):
            # Building a large object again and again is only worth it for a method that has changed.
            if is_long and (step.member not in versions.changed_words or len(found) >= 3):
                continue
            if step.name not in found:
                part = step._replace(id=len(steps), times=_LONG_LIFE // _PARTS_OF_A_LIFE)
                limit = 0.8 if is_long else 0.15  # It is also the time for building the object.
                found[step.name] = Use([*steps, part], Workload([part] * _PARTS_OF_A_LIFE, steps, limit))
    changed_first = sorted(
        found.values(), key=lambda use: use.program[-1].member not in versions.changed_words
    )
    chosen = changed_first[:_MOST_KINDS]
    uses = []
    for use, cost in zip(chosen, versions.old.time([one.workload for one in chosen]), strict=True):
        if cost.done > 2 and not cost.errors:
            affordable = int(cost.done * 3 * _SECONDS["python"] / cost.seconds)
            parts = use.workload.steps[: max(min(affordable, cost.done), 2)]
            uses.append(Use(use.program, Workload(parts, use.workload.prepare), len(parts) * parts[0].times))
    return uses


def many_inputs(versions: Versions) -> list[Use]:
    """Distinct inputs like the benchmark's, if they are cheap enough to fill a bounded cache with."""
    sample = sample_of(versions)
    if not sample.programs or size_of_program(sample.programs[0]) > 200:
        return []
    if sample.seconds / len(sample.programs) * _LONG_LIFE > 1:
        return []
    salted = itertools.islice(((one, salt) for salt in range(1, 100) for one in sample.programs), _LONG_LIFE)
    programs = [fresh(program, salt, 0, versions.keywords) for program, salt in salted]
    half = len(programs) // 2
    return [Use(sample.programs[0], after(programs[:half], programs[half:], 1), half)]


def _pumped(versions: Versions) -> list[Program]:
    """Of small programs with their input made very long, the two that seem to lose the most."""
    rng, pumped = versions.context.rng, list[Program]()
    small = [one for one in versions.reaching if 10 < size_of_program(one) < 3000 and len(one) < 10]
    for program in rng.sample(small, min(len(small), _PUMPED)):
        ways = [*resized(program, _PUMPED_SIZE / size_of_program(program), rng)]
        pumped += rng.sample(ways, min(len(ways), 1 + _PUMPED // len(small)))
    end, losses = versions.clock() + _PUMPING_SECONDS, dict[int, float]()
    places = rng.sample(range(len(pumped)), len(pumped))
    while places and versions.clock() < end:
        some, places = places[:_PUMPED_AT_ONCE], places[_PUMPED_AT_ONCE:]
        old = zip(some, versions.old.time([Workload(pumped[at], limit=0.05) for at in some]), strict=True)
        valid = {at: cost for at, cost in old if cost.done == len(pumped[at]) and not cost.errors}
        new = versions.new.time([Workload(pumped[at], limit=0.05) for at in valid])
        for at, cost in zip(valid, new, strict=True):
            losses[at] = math.inf if cost.stopped == "time" else cost.cpu / (valid[at].cpu + 1e-3)
    return [pumped[at] for at in sorted(losses, key=losses.__getitem__)[-2:] if losses[at] > _SUSPECT]


def _calls_on_the_busiest(steps: Program, recorded: Sequence[Step]) -> Iterator[Step]:
    """The calls that give a value: its own, and those recorded for its class, with a key that it holds."""
    made = [step for step in steps if step.receiver is not None and step.member and not step.raised]
    if not made:
        return
    ((busiest, _),) = Counter(step.receiver for step in made).most_common(1)
    own = [step for step in made if step.receiver == busiest]
    yield from {step.name: step for step in own if step.gave}.values()
    last = own[-1]
    owner = last.name.rpartition(".")[0]
    for step in recorded:
        if step.name.startswith(f"{owner}."):
            if step.args and last.args and len(last.refs) == 1:
                step = step.with_slot(0, last.args[0])
            yield step._replace(on=last.on)


def _repeated(versions: Versions, tried: Sequence[Trial]) -> list[Use]:
    """For each program, enough fresh variants to time, after a third as many that warm the code up."""
    numbers, salted = [], list[tuple[Program, int]]()
    for program, _, seconds in tried:
        wanted = int(_SECONDS[versions.language] / (seconds + 1e-6)) + 1
        numbers.append(number := max(min(wanted, _MOST_VARIANTS, _MOST_SIZE // size_of_program(program)), 1))
        salted += [(program, salt) for salt in range(number + number // 3 + 1)]
    variants, uses = iter(nudged(versions, salted)), []
    for trial, number in zip(tried, numbers, strict=True):
        some = [*itertools.islice(variants, number + number // 3 + 1)]
        uses.append(Use(trial.program, after(some[:-number], some[-number:], 1), number))
    return uses
