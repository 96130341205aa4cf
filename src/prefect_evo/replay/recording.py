"""The recording: the calls that a baseline's benchmark and gates make. It is made once, and cached.

Not recorded in Python: generators and sockets as arguments, and plain reads and writes of attributes; in
Node: what a callback's closure holds, and methods inherited from a dependency. A command is not recorded with
no argument and no input, with a folder as an argument, or through an interpreter's full path.
"""

import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from prefect_evo.evaluation.commands import CommandRunner, Variables
from prefect_evo.evaluation.gates import GateRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.tracing import recorded
from prefect_evo.evaluation.values import StageResult
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.paths import is_source, is_test
from prefect_evo.replay.fresh import repeats_in
from prefect_evo.replay.programs import Program, Step, joined, key_of, without
from prefect_evo.repo.project import workspaces_dir
from prefect_evo.scope import Scope
from prefect_evo.text import count, listing

Language = Literal["python", "node", "command"]
_FORMAT = 3
_LONGEST_BENCHMARK = 120
"""One that took longer than this is not run again."""
_MOST_STEPS, _MOST_EXAMPLES, _KEPT_FILES = 60_000, 30, 12


@dataclass
class Recording:
    """The calls into the code of one language.

    Recordings lie in the cache with secrets masked, and are never pushed.
    """

    language: Language
    program: list[str]
    paths: list[str]
    modules: list[str]
    steps: list[Step]
    """The gates'."""
    missed: dict[str, int] = field(default_factory=dict)
    lazy: list[str] = field(default_factory=list)
    build: bool = False
    benchmark: list[Step] = field(default_factory=list)
    missed_in_benchmark: int = 0
    command: str = ""
    """One that made the calls. If it is known to `build` the programs, it must have run in a workspace."""

    def add(self, other: "Recording") -> None:
        self.paths = [*dict.fromkeys(self.paths + other.paths)]
        self.modules = [*dict.fromkeys(self.modules + other.modules)]
        self.lazy = [one for one in dict.fromkeys(self.lazy + other.lazy) if one not in self.modules]
        self.missed = dict(Counter(self.missed) + Counter(other.missed))
        self.missed_in_benchmark += other.missed_in_benchmark
        if other.build and not self.build:
            self.build, self.command = True, other.command
        if other.steps and len(self.steps) < _MOST_STEPS:
            self.steps = joined([self.steps, other.steps])
        if other.benchmark and not self.benchmark:  # Further processes repeat the first, as pyperf's do.
            self.benchmark = other.benchmark


_RECORDINGS = TypeAdapter(list[Recording])
_EXAMPLES = TypeAdapter(list[list[Step]])


def record(context: StageContext) -> StageResult:
    """The stage that records a baseline, and learns what can be replayed."""
    calibration, model = context.calibration, context.baseline
    if not (model.should_keep_behaviour(context.config) and editable_sources(context)):
        return StageResult()
    _file(context).unlink(missing_ok=True)  # Its interpreter or its data may be others now.
    found = recordings_of(context)
    calibration.recorded = _summary(found)
    if calibration.recorded and any(suite.is_slow for suite in calibration.suites.values()):
        calibration.recorded += "; a slow gate is recorded once a win needs it"
    calibration.replays_benchmark = any(one.benchmark and one.language != "command" for one in found)
    if model.is_about_speed(context.objective):
        said = (repeats_in(one.benchmark) for one in found if one.language != "command")
        calibration.repeats = next(filter(None, said), "")
    return StageResult()


def recordings_of(context: StageContext) -> list[Recording]:
    """Those of the request's baseline. A machine that lacks them records the parent."""

    def load() -> list[Recording]:
        if not editable_sources(context):
            return []
        found = _cached(_file(context), lambda: _record_all(context))
        return _safe(context, [*_of_slow_gates(context), *found])

    return context.once("recordings", load)


def _cached(file: Path, make: Callable[[], list[Recording]]) -> list[Recording]:
    with contextlib.suppress(ValueError):
        return _RECORDINGS.validate_python(json.loads(locations.read(file)))
    found = make()
    with contextlib.suppress(FileNotFoundError):
        for old in sorted(file.parent.glob("*.calls"), key=lambda one: -one.stat().st_mtime)[_KEPT_FILES:]:
            old.unlink()
    locations.write(file, json.dumps([vars(one) for one in found]))
    return found


def record_command(
    context: StageContext, side: CommandRunner, command: str, env: Variables = None, *, whole: bool = False
) -> list[Recording]:
    options = {"files": editable_sources(context), "whole": whole}
    options["tracked"] = [*filter(is_source, context.repo.files(context.request.commits[0]))]
    found = []
    for report in recorded(side, command, options, **(env or {})):
        with contextlib.suppress(ValidationError, LookupError, TypeError):
            found.append(_recording_in(report, command, whole=whole))
    return found


def merged(recordings: Iterable[Recording]) -> list[Recording]:
    """One for each language that has calls, stored or missed."""
    languages: dict[str, Recording] = {}
    for one in recordings:
        if one.language in languages:
            languages[one.language].add(one)
        else:
            languages[one.language] = one
    return [one for one in languages.values() if one.steps or one.benchmark or one.missed]


def editable_sources(context: StageContext) -> list[str]:
    def find() -> list[str]:
        scope = Scope(context.repo, context.request.commits[-1], context.config, context.request.gates)
        return [path for path in scope.editable_files if is_source(path) and not is_test(path)]

    return context.once("editable sources", find)


def missed_in(recordings: Sequence[Recording]) -> str:
    """A clause on the calls that could not be recorded, if there are any."""
    missed = sum((Counter(one.missed) for one in recordings), Counter[str]())
    names = listing((name for name, _ in missed.most_common()), 3)
    return f"{count(missed.total(), 'call')} of {names} could not be recorded" if missed else ""


def examples_of(context: StageContext, language: Language) -> list[list[Step]]:
    """The programs that have shown a difference in this study. They stay on this machine: they are code."""
    with contextlib.suppress(ValueError):
        return _EXAMPLES.validate_python(
            json.loads(locations.read(_folder(context) / f"{language}.examples"))
        )
    return []


def keep_example(context: StageContext, language: Language, program: Program) -> None:
    others = [one for one in examples_of(context, language) if key_of(one) != key_of(program)]
    locations.write(
        _folder(context) / f"{language}.examples", json.dumps([program, *others][:_MOST_EXAMPLES])
    )


def _folder(context: StageContext) -> Path:
    return workspaces_dir(context.repo, "_recordings") / context.config.name


def _file(context: StageContext, command: str = "") -> Path:
    request, config = context.request, context.config
    base = request.baseline or request.parent or request.candidate
    about = _FORMAT, base.commit, config.commands, config.edit, config.protect, bool(config.confine), command
    return _folder(context) / f"{hashlib.sha256(ascii(about).encode()).hexdigest()[:16]}.calls"


def _record_all(context: StageContext) -> list[Recording]:
    side = context.parent if context.request.parent else context.candidate
    config, found = context.config, list[Recording]()
    if context.baseline.seconds <= _LONGEST_BENCHMARK and not config.is_metered:
        found += record_command(context, side, config.benchmark, whole=True)
    for gate in config.gates:
        if gate.phase == "before" and not GateRunner(side).suite_of(gate).is_slow:
            found += record_command(context, side, gate.command)
    if config.probe:
        found += record_command(context, side, config.probe)
    side.workspace.clean()
    return _safe(context, found)


def _of_slow_gates(context: StageContext) -> list[Recording]:
    """They are recorded once a win needs them. Of a long one, only the tests that reach the change are."""
    if not context.request.parent:
        return []
    runner, found = GateRunner(context.candidate), list[Recording]()
    for gate in context.config.gates:
        if gate.phase == "before" and runner.suite_of(gate).is_slow and (command := runner.affordable(gate)):
            found += _cached(_file(context, command), partial(_record_on_parent, context, command))
    return found


def _record_on_parent(context: StageContext, command: str) -> list[Recording]:
    found = record_command(context, context.parent, command)
    context.parent.workspace.clean()
    return found


def _safe(context: StageContext, found: Iterable[Recording]) -> list[Recording]:
    config = context.config
    # Only isolation keeps a program's mutated input from doing harm, and nothing from using a key.
    is_safe = config.confine and not (config.pass_env or config.is_metered)
    return [one for one in merged(found) if is_safe or one.language != "command"]


def _recording_in(report: Any, command: str, *, whole: bool) -> Recording:
    recording = _RECORDINGS.validate_python([mask_json(report)])[0]
    steps = without(recording.steps, ())
    recording.command = command
    recording.steps, recording.benchmark = ([], joined([steps])) if whole else (joined([steps]), [])
    recording.missed_in_benchmark = sum(recording.missed.values()) if whole else 0
    return recording


def _summary(found: Sequence[Recording]) -> str:
    ours, theirs = (sum(len(getattr(one, part)) for one in found) for part in ("benchmark", "steps"))
    said = f"{count(ours, 'call')} of the benchmark and {theirs} of the gates can be replayed"
    return "; ".join(filter(None, [said if ours or theirs else "", missed_in(found)]))
