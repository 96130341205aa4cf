"""Mutations of programs: other arguments, other options, and other sequences of calls."""

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from prefect_evo.replay.mutated_values import ValueMutator, varied
from prefect_evo.replay.players import Parameter
from prefect_evo.replay.programs import (
    Program,
    Slot,
    Step,
    Value,
    joined,
    kind_of,
    needed_by,
    refs_in,
    renumbered,
    size_of,
    text_of,
    without,
)
from prefect_evo.replay.seeds import Seeds, classes_in
from prefect_evo.replay.versions import Versions

_LONGEST, _LONGEST_EXERCISE, _MOST_BORROWED, _REUSES = 60, 1500, 8, 5
_WAYS_TO_CHANGE = {
    "python": {"list": "pop", "dict": "popitem", "set": "clear", "bytearray": "clear"},
    "node": {"list": "pop", "Map": "clear", "Set": "clear"},
}
_NUMBERS_AND_NONE = {"int", "float", "bool", "NoneType"}
_PLAIN_WORD = re.compile(r"[^./:@]*")
"""Another argument of a command may be a path or a host."""
_BY_ANNOTATION = {"bool": True, "int": 2, "float": 1.5, "str": "a"}
_RECORDED = 10**9
"""Added to the ids of steps from the recording, to tell them from a program's own."""


class Mutator:
    def __init__(self, versions: Versions, seeds: Seeds, rng: random.Random) -> None:
        self._seeds, self._rng, self._language = seeds, rng, versions.language
        self.values = ValueMutator(rng, *versions.changed_code, is_node=self._language == "node")
        self._changed_words = versions.changed_words
        self._api = {name.partition(":")[2]: one for name, one in versions.old.survey.api.items()}
        self._members = defaultdict[str, set[str]](set)
        for name in [*self._api, *(step.name for step in seeds.steps.values() if step.member)]:
            owner, _, member = name.rpartition(".")
            if owner:
                self._members[owner.rpartition(".")[2]].add(member)
        self._functions = [name for name in versions.old.survey.api if "." not in name.partition(":")[2]]
        self._pools = {place: [*values.values()] for place, values in seeds.values.items()}
        self._by_parameter = defaultdict[str, list[Value]](list)
        for (name, slot), values in self._pools.items():
            self._by_parameter[self._parameter_at(name, slot)] += values[:20]
        self._new_ids = itertools.count(2 * _RECORDED)

    def mutated(self, program: Program, *, is_costly: bool = False) -> Program:
        """A costly program often tries several inputs on the objects that it has made."""
        rng = self._rng
        changes = [self._argument, self._recorded_argument, self._option, self._twin_argument]
        weights = [12, 2.5, 2, 0.7]
        if self._language != "command":
            changes += [self._another_call, self._fewer_calls, self._again, self._exercise, self._sibling]
            weights += [3, 0.7, 1.5, 0.3, 0.3]
            changes += [self._reused, self._other_options, self._of_some_call]
            weights += [20 if is_costly else 1, 1.5, 1.5]
        if len(program) > _LONGEST:
            steps = {step.id: step for step in renumbered(program)}
            end = rng.randrange(len(program))
            program = needed_by(steps, range(max(end - rng.choice([1, 5, 30]), 0), end + 1))
        for change in rng.choices(changes, weights, k=rng.choice([1, 1, 1, 2, 2, 3, 5])):
            if len(program) <= 4 * _LONGEST:
                program = change(program) or program
        return program

    def of_each_call(self, programs: Sequence[Program]) -> Iterator[Program]:
        """The mutations that need a certain kind of argument, on a few small programs for each name."""
        tried = Counter[tuple[str, object]]()
        for program in sorted(programs, key=len) if self._language != "command" else ():
            steps = {step.id: step for step in program[:_LONGEST]}
            for step in program[:_LONGEST]:
                alone = needed_by(steps, [step.id])
                for change in self._changed_by_the_caller, self._equal_number:
                    if tried[step.name, change] < 3 and (changed := change(alone, len(alone) - 1)):
                        tried[step.name, change] += 1
                        yield changed

    def _some_slot(self, program: Program) -> tuple[int, Slot, Value] | None:
        """Large arguments are the likelier."""
        slots = [(at, *slot) for at, step in enumerate(program) for slot in step.slots.items()]
        if not slots:
            return None
        weights = [
            min(len(text_of(value) or "") + 3, 12) if type(value) is not list else 12 for *_, value in slots
        ]
        return self._rng.choices(slots, weights)[0]

    def _argument(self, program: Program) -> Program | None:
        if not (found := self._some_slot(program)):
            return None
        at, slot, value = found
        new = self.values.mutated(value, self._plain(self._pools.get((program[at].name, slot), [])))
        is_word = self._language == "command" and type(value) is str
        if is_word and not (_PLAIN_WORD.fullmatch(value) and _PLAIN_WORD.fullmatch(new)):
            return None
        return _with(program, at, program[at].with_slot(slot, new))

    def _plain(self, values: Sequence[Value]) -> list[Value]:
        some = self._rng.sample(values, min(len(values), 3))
        return [one for one in some if next(refs_in(one), None) is None]

    def _recorded_argument(self, program: Program) -> Program | None:
        if not (found := self._some_slot(program)):
            return None
        at, slot, _ = found
        if not (values := self._pools.get((program[at].name, slot))):
            return None
        return self._with_recorded(program, at, slot, self._rng.choice(values))

    def _twin_argument(self, program: Program) -> Program | None:
        """One argument in the place of another, as in an edge from a node to itself."""
        if not (found := self._some_slot(program)):
            return None
        at, slot, value = found
        steps = self._rng.choice([program[at : at + 1], program[: at + 1]])
        twins = [one for step in steps for one in step.slots.values() if kind_of(one) == kind_of(value)]
        if kind_of(value) in ("ref", "name", "pickle") or self._language == "command":
            twins = [one for one in program[at].slots.values() if kind_of(one) == kind_of(value) == "ref"]
        return _with(program, at, program[at].with_slot(slot, self._rng.choice(twins))) if twins else None

    def _option(self, program: Program) -> Program | None:
        """Pass an optional argument that was left out."""
        at = self._rng.randrange(len(program))
        step = program[at]
        if step.options and self._rng.random() < 0.2:
            return _with(program, at, step._replace(options=dict([*step.options.items()][1:])))
        parameters = self._api.get(step.name) or []
        left = [one for one in parameters[len(step.args) :] if not one.rest and one.name not in step.options]
        if self._language != "python" or not left:
            values = self._pools.get((step.name, len(step.args)))
            value = self._rng.choice(values) if values else self._guess(left[0]) if left else None
            return None if value is None else self._with_recorded(program, at, len(step.args), value)
        parameter = self._rng.choices(left, [4 if one.name in self._changed_words else 1 for one in left])[0]
        value = self._guess(parameter)
        return None if value is None else self._with_recorded(program, at, parameter.name, value)

    def _guess(self, parameter: Parameter) -> Value:
        """A value like its default, or like those that parameters of its name get. None if there is none."""
        annotated = re.fullmatch(r"(?:typing\.)?(?:Optional\[)?(\w+)\]?(?: \| None)?", parameter.type)
        usual = parameter.default
        if usual is None and annotated:
            usual = _BY_ANNOTATION.get(annotated[1])
        values = self._by_parameter.get(parameter.name, [])
        values = [one for one in values if usual is None or kind_of(one) == kind_of(usual)]
        if values and (usual is None or self._rng.random() < 0.5):
            return self._rng.choice(values)
        return None if usual is None else self.values.mutated(usual)

    def _with_recorded(self, program: Program, at: int, slot: Slot, value: Value) -> Program | None:
        """A value from the recording comes with the steps that make its objects."""
        holder = Step(0, "", "", None, args=[value])
        if len(borrowed := needed_by(self._seeds.steps, holder.refs)) > _MOST_BORROWED:
            return None
        *before, holder = (one.with_ids(lambda old: old + _RECORDED) for one in (*borrowed, holder))
        steps = [*program[:at], *before, program[at].with_slot(slot, holder.args[0]), *program[at + 1 :]]
        return renumbered(steps) if before else steps

    def _another_call(self, program: Program) -> Program | None:
        """Call a method of one of its objects."""
        rng = self._rng
        classes = classes_in(program)
        objects = [
            (at, step.id) for at, step in enumerate(program) if self._members.get(classes.get(step.id, ""))
        ]
        if not objects:
            return None
        made, target = rng.choice(objects)
        members = sorted(self._members[classes[target]])
        weights = [
            (5 if one in self._changed_words else 1) * (3 if one in self._seeds.by_member else 1)
            for one in members
        ]
        member = rng.choices(members, weights)[0]
        at = rng.choice([len(program), made + 1, rng.randint(made + 1, len(program))])
        name, on = f"{classes[target]}.{member}", {"t": "ref", "v": [target]}
        call = Step(next(self._new_ids), name, "method", on, member)
        return self._with_call(program, at, call, self._recorded_calls(name, member))

    def _recorded_calls(self, name: str, member: str) -> list[Step]:
        steps = self._seeds.by_member.get(member, [])
        some = self._rng.sample(steps, min(len(steps), 12))
        return [step for step in some if step.name == name] or some

    def _sibling(self, program: Program) -> Program | None:
        """Call a changed function, which the gates may never call."""
        names = [name for name in self._functions if name.partition(":")[2] in self._changed_words]
        if not names:
            return None
        module, _, name = self._rng.choice(names).partition(":")
        do = "new" if name in self._members else "call"
        call = Step(next(self._new_ids), name, do, {"t": "name", "v": [module, name]})
        return self._with_call([], 0, call, [])

    def _with_call(self, program: Program, at: int, call: Step, recorded: Sequence[Step]) -> Program | None:
        parameters = self._api.get(call.name)
        if recorded:
            model = self._rng.choice(recorded)
            call, slots = call._replace(do=model.do), model.slots
        elif parameters is None:
            call, slots = call._replace(do="get" if call.member else call.do), {}
        else:
            slots = {
                at: self._guess(one) for at, one in enumerate(parameters) if not (one.optional or one.rest)
            }
            if None in slots.values():
                return None
        found: Program = [*program[:at], call, *program[at:]]
        own = [one for step in program for one in step.slots.values() if type(one) in (str, int, float)]
        for slot, value in slots.items():
            alike = [one for one in own if type(one) is type(value)]
            if alike and self._rng.random() < 0.5:  # Such as a key that it holds.
                value = self._rng.choice(alike)
            position = len(found) - len(program) + at - 1
            if not (longer := self._with_recorded(found, position, slot, value)):
                return None
            found = longer
        return found

    def _fewer_calls(self, program: Program) -> Program:
        return without(program, [self._rng.randrange(len(program))])

    def _again(self, program: Program) -> Program:
        """Once more, alike or nearly so: caches and shared objects show that way."""
        rng = self._rng
        if rng.random() < 0.3:
            again = rng.choice(program)._replace(id=next(self._new_ids))
            return renumbered([*program, again])
        change = rng.choice([self._argument, self._option, self._recorded_argument])
        other = change(program) if rng.random() < 0.75 else program
        return joined(rng.sample([program, other or program], 2))

    def _reused(self, program: Program) -> Program | None:
        """Other inputs to the same objects, and then its own again: a failed call may leave state behind."""
        places = [at for at, step in enumerate(program) if step.refs and size_of([*step.slots.values()]) > 2]
        if not places:
            return None
        at = self._rng.choice(places)
        variants = [(self._argument([program[at]]) or [program[at]])[0] for _ in range(_REUSES)]
        added = [one._replace(id=next(self._new_ids)) for one in variants]
        return [*program[:at], *added, *program[at:]]

    def _other_options(self, program: Program) -> Program | None:
        """One new input with several recorded options in turn. A cache may leave them out of its key."""
        at = self._rng.randrange(len(program))
        (step,) = self._argument([program[at]]) or [program[at]]
        slots = [
            slot
            for slot in (*range(1, len(step.args) + 1), *step.options)
            if (step.name, slot) in self._pools
        ]
        if not slots:
            return None
        slot = self._rng.choice(slots)
        values = [one for _ in range(3) for one in self._plain(self._pools[step.name, slot])]
        added = [step.with_slot(slot, one)._replace(id=next(self._new_ids)) for one in values[:_REUSES]]
        return [*program[:at], step, *added, *program[at + 1 :]]

    def _changed_by_the_caller(self, program: Program, at: int) -> Program | None:
        """Change a collection after passing it, then look at the result again, which may have kept it."""
        step, ways = program[at], _WAYS_TO_CHANGE[self._language]
        slots = [slot for slot, value in step.slots.items() if kind_of(value) in ways and size_of(value)]
        if not slots:
            return None
        value = step.slots[slot := self._rng.choice(slots)]
        member = ways[kind_of(value)]
        passed = Step(next(self._new_ids), "", "value", None, args=[value])
        change = Step(next(self._new_ids), f"{kind_of(value)}.{member}", "method", _ref(passed), member)
        look = Step(next(self._new_ids), "", "value", None, args=[_ref(step) if step.gave else step.on])
        return [*program[:at], passed, step.with_slot(slot, _ref(passed)), change, *program[at + 1 :], look]

    def _equal_number(self, program: Program, at: int) -> Program | None:
        """Repeat a call with 1.0 or True for 1, where callers pass many types. A cache may mix them up."""
        step, repeats = program[at], list[Step]()
        for slot, value in step.slots.items() if self._language == "python" else ():
            if type(value) not in (int, float) or abs(value) > 2**53:
                continue
            kinds = set(map(kind_of, self._pools.get((step.name, slot), [])))
            for kind in (one for one in (int, float, bool) if one is not type(value)):
                if kind(value) == value and (kind.__name__ in kinds or not kinds <= _NUMBERS_AND_NONE):
                    repeats.append(step.with_slot(slot, kind(value)))
        if step.gave and step.member:  # It may have given a changed copy.
            repeats += [one._replace(on=_ref(step)) for one in repeats]
        added = [one._replace(id=next(self._new_ids)) for one in repeats[:_REUSES]]
        return [*program[: at + 1], *added] if added else None

    def _of_some_call(self, program: Program) -> Program | None:
        change = self._rng.choice([self._changed_by_the_caller, self._equal_number])
        return change(program, self._rng.randrange(len(program)))

    def _exercise(self, program: Program) -> Program | None:
        """Many calls on one object, with keys from a range a little larger than a limit in the code."""
        rng, size = self._rng, min(self.values.count(), 300)
        models = [step for step in program if step.args and size_of([*step.args]) < 200]
        if not models:
            return None
        target = rng.choice(models)
        models = [step for step in models if step.on == target.on] + self._other_methods(target)
        steps = list(program)
        for at, step in enumerate(program):
            if step.id == target.receiver:  # Its capacity.
                steps[at] = step.with_values(lambda one: size if type(one) is int else one)
        key, keys = target.args[0], size + rng.choice([0, size // 4 + 1, size])
        for _ in range(min(rng.choice([1, 3, 10]) * keys, _LONGEST_EXERCISE)):
            model, number = rng.choice(models), int(keys * rng.random() ** 2)
            usual = key if kind_of(key) == kind_of(model.args[0]) else model.args[0]
            steps.append(model.with_slot(0, varied(usual, number))._replace(id=next(self._new_ids)))
        questions = [step for step in program if step.on == target.on and step.gave and not step.args]
        return [*steps, *(step._replace(id=next(self._new_ids)) for step in questions[-3:])]

    def _other_methods(self, target: Step) -> list[Step]:
        """Some recorded calls of its class that take plain values, now on its object."""
        owner, found = target.name.rpartition(".")[0], []
        for member in self._members.get(owner, ()) if target.member else ():
            calls = self._recorded_calls(name := f"{owner}.{member}", member)
            model = next((step for step in calls if step.name == name and step.args), None)
            if model and not [*refs_in([*model.slots.values()])] and self._rng.random() < 0.4:
                found.append(model._replace(on=target.on))
        return found

    def _parameter_at(self, name: str, slot: Slot) -> str:
        parameters = self._api.get(name) or []
        if isinstance(slot, str):
            return slot
        return parameters[slot].name if slot < len(parameters) and not parameters[slot].rest else ""


def _ref(step: Step) -> Value:
    return {"t": "ref", "v": [step.id]}


def _with(program: Program, at: int, step: Step) -> Program:
    return [*program[:at], step, *program[at + 1 :]]
