"""Learning which lines commands run: from our tracer in each Python, and from the reports that they write."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.coverage_reports import Hit, hits_in
from prefect_evo.evaluation.result_dir import MOST_EVIDENCE
from prefect_evo.evaluation.tracing import new_kit, results_aside, settings, take_reports, workers
from prefect_evo.process.command import Finished
from prefect_evo.text import one_line

Line = tuple[str, int]
Statements = dict[str, list[list[int]] | None]
"""For each Python file, the lines of each statement that is asked about. None asks about every line."""
_MOST_REPORTS = 50
_SKIPS_SITE = re.compile(r"\bpy(thon|py)[\d.]*\s+(-\w+\s+)*-[a-zA-Z]*[SIE]")
_WORKERS = ("sitecustomize", *(f"pevo_replay/{name}" for name in ("__init__", "lines", "marks", "project")))
_BEGIN = 'mkdir -p "$PEVO_KIT/results/replay"; : >"$PEVO_KIT/started"; '
_LET_THE_CLOCK_TICK = "sleep 0.02; "
"""File times are no finer than that. Python takes longer to start."""
_LOAD_TRACER = 'export PYTHONPATH="$PEVO_KIT/kit/python${PYTHONPATH:+:$PYTHONPATH}"; '
_FIND_REPORTS = r"""
find . \( -name node_modules -o -name .git -o -name site-packages \) -prune -o -type f \
  -newer "$PEVO_KIT/started" \
  \( -iname '*cov*' -o -iname '*cobertura*' -o -name '*.info' -o -name '*.out' -o -name '*.xml' \) -print
"""


class _Report(BaseModel):
    """That of one Python process that ran code of the workspace."""

    ran: dict[str, list[int]]
    is_whole: bool
    """False if another tracer took the place of ours."""


@dataclass
class LineTracer:
    """Gathers what several commands run, even at the same time."""

    statements: Statements
    needs_reports: bool = False
    """Whether other files matter too, of which only a coverage report can tell."""
    ran: set[Line] = field(default_factory=set)
    hits: list[Hit] = field(default_factory=list)
    commands: set[str] = field(default_factory=set)
    """Those that have passed while it looked on."""
    _has_seen_python: bool = False
    _has_missed_some: bool = False

    @property
    def left(self) -> Statements:
        """Those that have not run yet. A file that has none is left out."""
        left: Statements = {}
        for path, asked in self.statements.items():
            unrun = [lines for lines in asked or () if not any((path, one) in self.ran for one in lines)]
            if unrun or asked is None:
                left[path] = unrun or None
        return left

    @property
    def is_done(self) -> bool:
        return not (self.needs_reports or self.left)

    @property
    def has_seen_all(self) -> bool:
        """Whether a Python statement that is left is known not to have run."""
        return self._has_seen_python and not self._has_missed_some

    def enters(self, command: str) -> bool:
        """Whether the command's Pythons get our tracer. Otherwise nothing about its run is different."""
        return bool(self.left) and not _SKIPS_SITE.search(command)

    def run(
        self,
        side: CommandRunner,
        command: str,
        log: Path,
        *,
        env: Mapping[str, str],
        keywords: Sequence[str] = (),
        timeout: float | None = None,
    ) -> Finished:
        """Run a command in a lane that the caller holds. What it ran counts once `take_in` is called."""
        start, kit = _BEGIN, dict[str, bytes]()
        if self.enters(command):
            start += _LOAD_TRACER
            kit = {name: workers()[name] for name in (f"python/{one}.py" for one in _WORKERS)}
            kit |= settings("lines", {"statements": self.left})
        if self.needs_reports or not kit:
            start += _LET_THE_CLOCK_TICK
        env, inputs = {**env, "PEVO_KIT": str(side.workspace.scratch)}, new_kit(side, kit)
        script = f"{start}unset PEVO_KIT; {command}"
        return side.workspace.run(script, log, env=env, keywords=keywords, timeout=timeout, inputs=inputs)

    def take_in(self, side: CommandRunner, command: str) -> None:
        """Add what the last run has shown."""
        reports = [_read(one) for one in take_reports(side)]
        is_whole = self.enters(command) and all(one.is_whole for one in reports)
        self.commands.add(command)
        if reports:
            self._has_seen_python = True
        if not is_whole:
            self._has_missed_some = True
        self.ran.update((path, line) for one in reports for path in one.ran for line in one.ran[path])
        if self.needs_reports or (self.left and not (reports and is_whole)):
            self.hits += _reported(side)

    def trace(self, side: CommandRunner, command: str, env: Mapping[str, str]) -> None:
        """Run a command only to see which lines it runs."""
        side.workspace.clean()
        with side.workspace.lane(1, alone=True):
            log = side.request.logs / f"traced.{side.revision.id}.log"
            folders = 'mkdir -p "$EVO_TRACES_DIR" "$EVO_CHECKPOINT_DIR"; '
            finished = self.run(side, folders + command, log, env={**env, **results_aside(side)})
        side.require_untouched(f"`{one_line(command, 60)}`")
        if finished.problem:
            self._has_missed_some = True
        else:
            self.take_in(side, command)


def _read(report: object) -> _Report:
    try:
        return _Report.model_validate(report)
    except ValidationError:
        return _Report(ran={}, is_whole=False)


def _reported(side: CommandRunner) -> list[Hit]:
    """What the coverage reports say that the last command has written."""
    workspace, log = side.workspace, side.request.logs / "coverage.log"
    found = workspace.run(_FIND_REPORTS, log, env={"PEVO_KIT": str(workspace.scratch)}, watched=False)
    names = [line[2:] for line in found.stdout.tail.text().splitlines() if line.startswith("./")]
    paths = [workspace.path / name for name in workspace.fetch(names[:_MOST_REPORTS])] if names else []
    readable = (path for path in paths if path.is_file() and path.stat().st_size <= MOST_EVIDENCE)
    return [hit for path in readable for hit in hits_in(path.read_bytes())]
