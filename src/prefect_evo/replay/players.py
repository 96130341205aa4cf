"""Giving jobs to the player of one language, on one version of the code."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from prefect_evo.errors import Failure
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.tracing import run_worker
from prefect_evo.outcome import Outcome
from prefect_evo.replay.programs import Program, Value
from prefect_evo.replay.recording import Recording
from prefect_evo.text import one_line
from prefect_evo.workspace.environment import expand

T = TypeVar("T")
_PLAYERS = {"python": "python/play.py", "node": "node/play.cjs", "command": "command/play.py"}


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
        if recording.builder:
            side.run(recording.builder, f"replay.{side.revision.id}")

    @cached_property
    def survey(self) -> Survey:
        return self._ask(_SURVEY, {"task": "survey"})

    def run(
        self, batches: Sequence[Sequence[Program]], limit: float, seconds: float, seeds: Sequence[int] = ()
    ) -> list[list[Played]]:
        """Each batch starts from freshly loaded code. It lacks the outcomes for which there was no time."""
        seeds = seeds or [0] * len(batches)
        asked = [
            {"seed": seed, "programs": [[step.as_json() for step in program] for program in batch]}
            for seed, batch in zip(seeds, batches, strict=True)
        ]
        job = {"task": "run", "batches": asked, "limit": limit, "seconds": seconds, "other": self.other}
        found = self._ask(_BATCHES, job, hash_seed=seeds[0]).batches
        return [*found, *([] for _ in batches)][: len(batches)]

    def time(self, workloads: Sequence[Workload]) -> Costs:
        text = f'{{"workloads": [{", ".join(one.as_json for one in workloads)}], '
        costs = self._ask(_COSTS, {"task": "time"}, start=text)
        if len(costs.workloads) != len(workloads):
            raise CannotPlay(f"the player's answer on {self.side.revision.id} is not whole")
        return costs

    def _ask(self, kind: TypeAdapter[T], job: dict[str, Any], *, hash_seed: int = 0, start: str = "{") -> T:
        recording, name = self._recording, self.side.revision.id
        job |= {"paths": recording.paths, "modules": recording.modules, "files": self._files}
        inputs = {"job.json": (start + json.dumps(job)[1:]).encode()}
        program = expand(shlex.join(recording.program))
        script = f'{program} "$kit/{_PLAYERS[recording.language]}" "$kit/job.json" "$out/answer.json"'
        env, alone = {"PYTHONHASHSEED": str(hash_seed)}, job["task"] == "time"
        try:
            finished, answers = run_worker(
                self.side, script, inputs, env, "replay", "a replayed call", alone=alone
            )
        except Failure as failure:
            if failure.outcome is not Outcome.TAMPERED:
                raise
            raise CannotPlay(f"on {name}, {failure.reason}") from None
        self.seconds += finished.seconds
        answer = answers[0] if answers and isinstance(answers[0], dict) else {}
        if problem := answer.get("problem") or (not answer and (finished.problem or "it gave no answer")):
            last_line = str(problem).strip().rpartition("\n")[2]
            raise CannotPlay(f"the player failed on {name}: {one_line(last_line, 120)}")
        try:
            return kind.validate_python(answer)
        except ValidationError:
            raise CannotPlay(f"the player's answer on {name} made no sense") from None
