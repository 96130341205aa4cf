"""The search for differences: recorded programs first, then mutations of those that reach the change."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from prefect_evo.replay.differences import Difference, Judge, Sort
from prefect_evo.replay.mutations import Mutator
from prefect_evo.replay.players import Played
from prefect_evo.replay.programs import Program, joined, size_of_program
from prefect_evo.replay.seeds import Seeds
from prefect_evo.replay.shrinking import smaller
from prefect_evo.replay.sweep import swept
from prefect_evo.replay.versions import Versions

_LIMIT, _LONG_LIMIT = 0.25, 5.0
"""The seconds for one program, and for one that is new, or whose slowness is to be confirmed."""
_ROUND_SECONDS, _SMALLEST_ROUND, _LARGEST_ROUND = 2.0, 30, 3000
_SMALLEST_WITHOUT_MARKS, _FIRST_RATE, _COSTLY_SECONDS = 1000, 150, 0.003
_ROOM, _ROOM_FOR_EACH = 400_000, 2000
"""The characters in one round's programs."""
_FEWEST_PROGRAMS, _FOR_EACH_MARK = 600, 500
"""A small change needs fewer programs."""
_MOST_SHOWN, _TRIES_OF_A_SORT = 3, 4
_GRACE = 4
"""The seconds past its time in which a first difference is still followed up."""
_OTHER_SEEDS = range(1, 7)
_SHRINKING_SECONDS, _SHRUNK_AT_ONCE = 4, 200
_LONGEST_PAST, _LONG_EXAMPLE, _MOST_SWEPT, _MOST_LEADS = 5000, 100, 30, 150
_MOST_SLOWER, _LEAST_LOSS = 6, 0.001


class Shown(NamedTuple):
    program: Program
    difference: Difference
    needs_its_past: bool = False
    """Whether it showed only after other programs, whose steps it now has."""


@dataclass
class Hunted:
    calls: int = 0
    reached: int = 0
    """How many calls were compared, and how many of them were in programs that reached the change."""
    shown: list[Shown] = field(default_factory=list)
    trivial: Shown | None = None


class _Parent(NamedTuple):
    program: Program
    marks: frozenset[str]
    seconds: float


class Hunt:
    def __init__(self, versions: Versions, seconds: float) -> None:
        self._versions, self._rng, self._seconds = versions, versions.context.rng, seconds
        recording = versions.recording
        self._seeds = Seeds(recording, self._rng)
        self._judge = Judge([*recording.steps, *recording.benchmark], lambda name: name in versions.mentioned)
        self._mutator = Mutator(versions, self._seeds, self._rng)
        self._found = Hunted()
        self._parents: list[_Parent] = []
        self._marks, self._paths = Counter[str](), set[frozenset[str]]()
        self._tries = Counter[Sort]()
        self._losses: list[tuple[float, Program]] = []
        self._played: set[int] = set()
        self._leads: list[Program] = []
        """Where the two refuse an input for other reasons, one may accept a part of it."""
        self._sweep: Iterator[Program] = iter(())
        self._rate = 0.0
        """How many programs a second the next round should offer."""
        self._trivial: tuple[Sequence[Program], list[int], Sort] | None = None
        """The first trivial suspect. It is only confirmed if nothing else is found."""
        self._end = versions.clock() + seconds

    def differs_on_the_benchmark(self) -> bool:
        programs = self._seeds.of_benchmark[:20]
        pairs = self._play(programs, _LONG_LIMIT, _ROUND_SECONDS)
        found = (self._judge.differences(*one) for one in pairs)
        return any(some and not some[0].is_trivial for some in found)

    def run(self, examples: Sequence[Program]) -> Hunted:
        self._round(self._seeds.of_benchmark[:8], _LONG_LIMIT, self._seconds / 40, is_recorded=True)
        self._round([*examples, *self._seeds.programs], _LIMIT, self._seconds / 8, is_recorded=True)
        self._versions.reaching = [one.program for one in self._parents if one.marks or not self._marks]
        self._sweep = itertools.chain(
            self._mutator.of_each_call(self._versions.reaching), swept(self._simplest())
        )
        made, is_last = 0, False
        while self._parents and not is_last and self._versions.clock() < self._end:
            if made >= _FEWEST_PROGRAMS + _FOR_EACH_MARK * len(self._marks):
                break
            is_last = bool(self._found.shown)  # One more round may show a fault that the first one hides.
            # Node's marks take far longer than its calls, so only the first round has them.
            marks = self._versions.language != "node" or not made
            fewest = _SMALLEST_ROUND if marks else _SMALLEST_WITHOUT_MARKS
            size = min(max(int(self._rate * _ROUND_SECONDS), fewest), _LARGEST_ROUND)
            self._round(self._mutated(size), _LIMIT, _ROUND_SECONDS, marks=marks)
            made += size
        if self._trivial and not self._found.shown:
            self._follow_up(*self._trivial)
        self._losses.sort(key=lambda one: -one[0])
        self._versions.slower = [program for _, program in self._losses[:_MOST_SLOWER]]
        return self._found

    def _mutated(self, number: int) -> list[Program]:
        """Most come from parents with rare marks. The others may set state that those depend on."""
        reaching = [one for one in self._parents if one.marks] or self._parents
        others = number // 8
        parents = self._rng.choices(reaching, [self._weight(one) for one in reaching], k=number - others)
        parents += self._rng.choices(self._parents, [self._haste(one) for one in self._parents], k=others)
        self._rng.shuffle(parents)
        programs = [*self._leads[: number // 3], *itertools.islice(self._sweep, number // 3)]
        room = _ROOM + _ROOM_FOR_EACH * number
        self._leads = self._leads[number // 3 :]
        for parent in parents[len(programs) :]:
            program = self._mutator.mutated(parent.program, is_costly=parent.seconds > _COSTLY_SECONDS)
            text = repr(program)
            if len(text) < room / 10 and (hash(text) not in self._played or not parent.marks):
                self._played.add(hash(text))
                programs.append(program)
                room -= len(text)
        return programs

    def _simplest(self) -> list[Program]:
        """The smallest program for each way through the change: the rarest ways, and the most travelled."""
        short = [one for one in self._parents if len(one.program) <= _LONG_EXAMPLE]
        reaching = [one for one in short if one.marks] or short[:_MOST_SWEPT]
        by_size = sorted(reaching, key=lambda one: -size_of_program(one.program))
        ways = {one.marks or at: one for at, one in enumerate(by_size)}
        ranked = sorted(ways, key=lambda way: -self._weight(ways[way]))
        travels = Counter(one.marks for one in reaching if one.marks)
        usual = [way for way, _ in travels.most_common(_MOST_SWEPT // 4)]
        return [ways[way].program for way in dict.fromkeys([*usual, *ranked])][:_MOST_SWEPT]

    def _weight(self, parent: _Parent) -> float:
        rarity = sum(1 / math.sqrt(self._marks[mark]) for mark in parent.marks) or 1
        return rarity * self._haste(parent)

    def _haste(self, parent: _Parent) -> float:
        return 1 / (parent.seconds + 0.0003 + 0.00005 * len(parent.program))

    def _round(
        self,
        programs: Sequence[Program],
        limit: float,
        seconds: float,
        *,
        is_recorded: bool = False,
        marks: bool = True,
    ) -> None:
        outcomes = self._play(programs, limit, seconds, marks=marks) if programs else []
        # Where all were played, time was left, and how much is not known.
        if len(outcomes) > 0.9 * len(programs):
            self._rate = max(2.5 * len(outcomes) / seconds, _FIRST_RATE if is_recorded else self._rate)
        else:
            self._rate = len(outcomes) / seconds
        programs = [program for program, _, _ in outcomes]
        suspects: dict[Sort, list[int]] = {}
        for at, (program, old, new) in enumerate(outcomes):
            self._learn(program, old, new, is_recorded=is_recorded)
            if found := self._judge.differences(program, old, new):
                suspects.setdefault(found[0].sort, []).append(at)
                if (
                    found[0].is_another_error
                    and len(self._leads) < _MOST_LEADS
                    and len(program) <= _LONG_EXAMPLE
                ):
                    self._leads += itertools.islice(smaller(program), _MOST_LEADS // 3)
        self._follow_up_on(programs, suspects)

    def _follow_up_on(self, programs: Sequence[Program], suspects: dict[Sort, list[int]]) -> None:
        """`suspects` has the places of the programs that seemed to differ. Short ones come first."""
        for places in suspects.values():
            places.sort(key=lambda at: size_of_program(programs[at]))
        for sort, places in sorted(suspects.items(), key=lambda one: len(programs[one[1][0]])):
            is_long = len(programs[places[0]]) > _LONG_EXAMPLE
            is_in_time = self._versions.clock() < self._end + (0 if self._found.shown else _GRACE)
            if sort.is_trivial:
                self._trivial = self._trivial or (programs, places[:1], sort)
            elif self._is_wanted(sort) and is_in_time and not (is_long and self._found.shown):
                self._tries[sort] += 1
                self._follow_up(programs, places[: 1 if is_long else 4], sort)

    def _play(
        self, programs: Sequence[Program], limit: float, seconds: float, *, marks: bool = False
    ) -> list[tuple[Program, Played, Played]]:
        (old,) = self._versions.old.run([programs], limit, seconds, marks=marks)
        ended = [(program, one) for program, one in zip(programs, old, strict=False) if not one.stopped]
        if len(ended) < len(old):
            self._mutator.values.is_modest = True
        # An option may be what makes it write a file, as one for debugging does.
        denied = (program for program, one in zip(programs, old, strict=False) if one.stopped == "denied")
        with_options = [one for one in denied if one[0].options][: max(_MOST_LEADS - len(self._leads), 0)]
        self._leads += ([first._replace(options={}), *rest] for first, *rest in with_options)
        (new,) = self._versions.new.run([[program for program, _ in ended]], limit, 2 * seconds, marks=marks)
        return [(*theirs, ours) for theirs, ours in zip(ended, new, strict=False)]

    def _learn(self, program: Program, old: Played, new: Played, *, is_recorded: bool) -> None:
        calls = sum(step is not None for step in old.steps)
        marks = frozenset([*(f"-{one}" for one in old.marks), *new.marks])
        self._found.calls += calls
        self._found.reached += calls if marks else 0
        is_new = marks not in self._paths and (len(self._paths) < 300 or not marks <= self._marks.keys())
        if calls and (is_recorded or is_new):
            self._parents.append(_Parent(program, marks, old.seconds))
            self._paths.add(marks)
            self._marks.update(marks)
        seconds = _LIMIT if new.stopped == "time" else new.seconds
        if seconds > 1.4 * old.seconds + _LEAST_LOSS and not old.has_errors and (marks or new.stopped):
            self._losses.append((seconds / (old.seconds + _LEAST_LOSS), program))

    def _is_wanted(self, sort: Sort) -> bool:
        found = self._found
        if self._tries[sort] >= _TRIES_OF_A_SORT or self._tries.total() >= 4 * _TRIES_OF_A_SORT:
            return False
        return len(found.shown) < _MOST_SHOWN and all(one.difference.sort != sort for one in found.shown)

    def _follow_up(self, batch: Sequence[Program], places: list[int], sort: Sort) -> None:
        """Confirm a difference alone or, failing that, after the programs that ran before it."""
        programs = [batch[at] for at in places]
        shown = next(self._alone(programs, sort), None)
        if not (shown or sort.is_trivial or sort.kind == "end"):
            first = min(places)
            before = [joined(batch[max(first - reach, 0) : first + 1]) for reach in (8, 64, 512, first)]
            if shown := next(self._alone([one for one in before if len(one) < _LONGEST_PAST], sort), None):
                shown = shown._replace(needs_its_past=True)
        if shown and (shown := self._stable(shown)):
            if shown.difference.is_trivial:
                self._found.trivial = shown
            else:
                self._found.shown.append(self._shrunk(shown))

    def _alone(self, programs: Sequence[Program], sort: Sort) -> Iterator[Shown]:
        batches = [[program] for program in programs]
        sides = (self._versions.old, self._versions.new)
        old, new = (side.run(batches, _LONG_LIMIT, _LONG_LIMIT) for side in sides)
        outcomes = zip(programs, old, new, strict=True)
        return self._showing([(program, a[0], b[0]) for program, a, b in outcomes if a and b], sort)

    def _showing(self, outcomes: Sequence[tuple[Program, Played, Played]], sort: Sort) -> Iterator[Shown]:
        for program, old, new in outcomes:
            if new.stopped == "time" and old.seconds > _LONG_LIMIT / 100:  # It is slow, and may not be stuck.
                continue
            found = self._judge.differences(program, old, new)
            if one := next((one for one in found if one.sort == sort), None):
                is_of_a_step = one.kind in ("result", "error", "wording")
                errors = ("".join(call.raised[:1]) if call else "" for call in old.steps)
                steps = [step._replace(raised=error) for step, error in zip(program, errors, strict=True)]
                yield Shown(steps[: one.position + 1] if is_of_a_step else steps, one)

    def _stable(self, shown: Shown) -> Shown | None:
        """Only what the old code does the same under other seeds, and at another time, is behaviour."""
        program, sort, old = shown.program, shown.difference.sort, self._versions.old
        (first,) = old.run([[program]], _LONG_LIMIT, _LONG_LIMIT)
        again = old.run([[program] for _ in _OTHER_SEEDS], _LONG_LIMIT, _LONG_LIMIT, _OTHER_SEEDS)
        again += old.run([[program]], _LONG_LIMIT, _LONG_LIMIT, [_OTHER_SEEDS.stop])
        others = [*itertools.chain(*again)]
        if not (first and others):
            return None
        varying = [one for other in others for one in self._judge.differences(program, first[0], other)]
        if any(one.kind in ("end", "error") or one.kind == sort.kind for one in varying):
            places = {(one.position, one.expression) for one in varying}
            difference = shown.difference
            if (difference.position, difference.expression) in places or not difference.expression:
                return None
        return shown

    def _shrunk(self, shown: Shown) -> Shown:
        """Candidates share a process where they can, so the last word is with a run of its own."""
        sort, history = shown.difference.sort, [shown]
        end = self._versions.clock() + _SHRINKING_SECONDS / (1 + 2 * len(self._found.shown))
        while self._versions.clock() < end and sort.kind != "end":
            program = history[-1].program
            room = _SHRUNK_AT_ONCE * 1000 // (size_of_program(program) + 100 * len(program))
            programs = [*itertools.islice(smaller(program), min(max(room, 10), _SHRUNK_AT_ONCE))]
            programs.sort(key=size_of_program)
            if shown.needs_its_past:
                showing = self._alone(programs[:12], sort)
            else:
                showing = self._showing(self._play(programs, _LIMIT, _ROUND_SECONDS / 2), sort)
            if not (best := next(showing, None)):
                break
            history.append(best)
        last = [one.program for one in history[:0:-1]]
        best = next(self._alone(last[:2] + last[2::3], sort), None) if last else None
        return (best and self._stable(best)) or shown
