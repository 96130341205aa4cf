"""Giving jobs to the player of one language, on one version of the code."""

import contextlib
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from prefect_evo.errors import Failure
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.tracing import Work
from prefect_evo.outcome import Outcome
from prefect_evo.process.command import Finished
from prefect_evo.replay.programs import Program, Value
from prefect_evo.replay.recording import Recording
from prefect_evo.text import one_line
from prefect_evo.workspace.environment import expand

T = TypeVar("T")
_PLAYERS = {"python": "python/play.py", "node": "node/play.cjs", "command": "command/play.py"}
IDLE = 0.05
"""Code that keeps less of a core busy is waiting for something."""


class CannotPlay(Exception):
    """A player gave no answer. Its text is a clause that says why."""


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Value = None
    type: str = ""
    optional: bool = False
    keyword: bool = False
    rest: bool = False


@dataclass(frozen=True)
class Survey:
    sources: dict[str, str]
    api: dict[str, list[Parameter] | None]


@dataclass(frozen=True)
class Called:
    raised: Sequence[str] = ()
    message: str = ""
    seen: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Played:
    """The outcome of one program."""

    stopped: str = ""
    steps: Sequence[Called | None] = ()
    state: dict[str, str] = field(default_factory=dict)
    arguments: dict[str, str] = field(default_factory=dict)
    shared: Sequence[tuple[str, str]] = ()
    marks: Sequence[str] = ()
    seconds: float = 0.0

    @property
    def has_errors(self) -> bool:
        return any(not step or step.raised for step in self.steps)


@dataclass(frozen=True)
class Workload:
    steps: Program
    prepare: Program = ()
    limit: float = 1.0
    use: bool = False
    weigh: bool = False
    alone: bool = False

    @cached_property
    def as_json(self) -> str:
        lists = {name: [step.as_json() for step in getattr(self, name)] for name in ("steps", "prepare")}
        flags = {name: getattr(self, name) for name in ("limit", "use", "weigh", "alone")}
        return json.dumps(lists | flags)


@dataclass(frozen=True)
class Cost:
    """What a workload took, or loading the code."""

    stopped: str = ""
    done: int = 0
    errors: Sequence[int] = ()
    cpu: float = 0.0
    wall: float = 0.0
    use_cpu: float = 0.0
    use_wall: float = 0.0
    grown: float = 0.0
    bytes: float = 0.0
    threads: int = 0

    @property
    def seconds(self) -> float:
        """About how long it takes on an idle machine. On a busy one, the wall's clock says far more."""
        if self.cpu < IDLE * self.wall:
            return self.wall
        return min(self.cpu, self.wall)


@dataclass(frozen=True)
class Costs:
    load: Cost
    workloads: list[Cost]


@dataclass(frozen=True)
class _Batches:
    batches: list[list[Played]]


_SURVEY, _BATCHES, _COSTS = TypeAdapter(Survey), TypeAdapter(_Batches), TypeAdapter(Costs)


class Player:
    def __init__(self, side: CommandRunner, recording: Recording, files: Sequence[str]) -> None:
        self.side, self._recording, self._files = side, recording, files
        self.other: Mapping[str, str] = {}
        """The other version's sources, where they differ."""
        self.seconds = 0.0
        if recording.build:
            self._build()

    @cached_property
    def survey(self) -> Survey:
        job = json.dumps({"task": "survey"})
        with contextlib.suppress(CannotPlay):
            return self._ask(_SURVEY, job)
        self._build()  # The command may compile what it loads.
        return self._ask(_SURVEY, job)

    def _build(self) -> None:
        self.side.run(self._recording.command, f"replay.{self.side.revision.id}")

    def run(
        self,
        batches: Sequence[Sequence[Program]],
        limit: float,
        seconds: float,
        seeds: Sequence[int] = (),
        *,
        marks: bool = False,
    ) -> list[list[Played]]:
        """Each batch starts from freshly loaded code. It lacks the outcomes for which there was no time."""
        seeds = seeds or [0] * len(batches)
        asked = [
            {"seed": seed, "programs": [[step.as_json() for step in program] for program in batch]}
            for seed, batch in zip(seeds, batches, strict=True)
        ]
        other = self.other if marks else {}
        job = {"task": "run", "batches": asked, "limit": limit, "seconds": seconds, "other": other}
        found = self._ask(_BATCHES, json.dumps(job), hash_seed=seeds[0] if seeds else 0).batches
        return [*found, *([] for _ in batches)][: len(batches)]

    def time(self, workloads: Sequence[Workload]) -> list[Cost]:
        return self.time_with_loading(workloads).workloads if workloads else []

    def time_with_loading(self, workloads: Sequence[Workload]) -> Costs:
        return self._whole(self._ask(_COSTS, _timing(workloads), alone=True), workloads)

    def time_beside(self, other: "Player", workloads: Sequence[Workload], luck: int) -> tuple[Costs, Costs]:
        """On one core. Only the CPU's clock then means anything."""
        job = _timing(workloads)
        with _unless_it_writes():
            ours, theirs = self._work(job, luck).run_beside(other._work(job, luck), luck)
        costs = self._answer(_COSTS, *ours), other._answer(_COSTS, *theirs)
        return self._whole(costs[0], workloads), other._whole(costs[1], workloads)

    def _ask(self, kind: TypeAdapter[T], job: str, *, hash_seed: int = 0, alone: bool = False) -> T:
        with _unless_it_writes():
            return self._answer(kind, *self._work(job, hash_seed).run(alone=alone))

    def _work(self, job: str, hash_seed: int) -> Work:
        """`job` is the JSON of what is particular to its task."""
        recording = self._recording
        common = json.dumps(
            {
                "paths": recording.paths,
                "modules": recording.modules,
                "lazy": recording.lazy,
                "files": self._files,
            }
        )
        inputs = {"job.json": f"{common[:-1]}, {job[1:]}".encode()}
        program = expand(shlex.join(recording.program))
        script = (
            f'{program} "$kit/{_PLAYERS[recording.language]}" "$kit/job.json" "$out/answer.json" && times'
        )
        env = {"PYTHONHASHSEED": str(hash_seed)}
        return Work(self.side, script, inputs, env, "replay", "a replayed call", recording.language)

    def _answer(self, kind: TypeAdapter[T], finished: Finished, answers: list[Any]) -> T:
        self.seconds += _cpu_seconds(finished)
        answer = answers[0] if answers and isinstance(answers[0], dict) else {}
        if problem := answer.get("problem") or (not answer and (finished.problem or "it gave no answer")):
            last_line = one_line(str(problem).strip().rpartition("\n")[2], 120)
            raise CannotPlay(f"the player failed on {self.side.revision.id}: {last_line}")
        try:
            return kind.validate_python(answer)
        except ValidationError:
            raise CannotPlay(f"the player's answer on {self.side.revision.id} made no sense") from None

    def _whole(self, costs: Costs, workloads: Sequence[Workload]) -> Costs:
        if len(costs.workloads) != len(workloads):
            raise CannotPlay(f"the player's answer on {self.side.revision.id} is not whole")
        return costs


def _cpu_seconds(finished: Finished) -> float:
    """From the shell's `times`, so that a busy machine does not cut a search short. Some waiting counts."""
    spent = re.findall(r"(\d+)m(\d+)[.,](\d+)s", finished.stdout.tail.text()[-200:])
    seconds = sum(60 * int(minutes) + float(f"{whole}.{part}") for minutes, whole, part in spent[-4:])
    return min(max(seconds, finished.seconds / 3), finished.seconds)


def _timing(workloads: Sequence[Workload]) -> str:
    return f'{{"task": "time", "workloads": [{", ".join(one.as_json for one in workloads)}]}}'


@contextlib.contextmanager
def _unless_it_writes() -> Iterator[None]:
    """It was our own mutation that made the code write, so that is not held against the edit."""
    try:
        yield
    except Failure as failure:
        if failure.outcome is not Outcome.TAMPERED:
            raise
        raise CannotPlay(failure.reason) from None
