"""Finding, at the baseline, the commands that cannot run beside another copy, for a fixed port or file."""

import contextlib
import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from prefect_evo.config.schema import Gate
from prefect_evo.errors import Failure
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.flakes import MAY_BE_CHANCE
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.paths import named_files
from prefect_evo.process.threads import side_by_side

_OUTSIDE_PATH = re.compile(r"""(?<![\w.:/}])(?:~|\$\w+|\$\{\w+\})?(?:/[^\s/'"`;|&<>(),:]+)+""")
_MOST_FILES = 5000


@contextlib.contextmanager
def watching_files(context: StageContext, name: str, command: str) -> Iterator[None]:
    """Around a command's second run: note it as exclusive if it rewrites a file outside its workspace.

    Two copies of one baseline would write the same there, so running them side by side shows nothing.
    A file that only grows is a log.
    """
    before = _outside_files(context, command) if context.machine.is_shared else {}
    yield
    for path, old in before.items():
        with contextlib.suppress(OSError):
            new = path.stat()
            if new.st_ctime_ns != old.st_ctime_ns and (
                new.st_size <= old.st_size or new.st_ino != old.st_ino
            ):
                context.calibration.exclusive.setdefault(name, f"rewrites {path}")


def side_by_side_problem(context: StageContext, run: Callable[[CommandRunner, int], bool]) -> str | None:
    """Run a command in two workspaces at once. `run` gets a lane, and says if it gave the usual result."""

    def problem(runner: CommandRunner, lane: int) -> str | None:
        try:
            return None if run(runner, lane) else "gives another score beside a second copy"
        except Failure as failure:
            if failure.outcome not in MAY_BE_CHANCE:
                raise
            return "fails beside a second copy"

    first, second = context.candidate, context.twin
    with first.lane(alone=True) as lane:
        return next(
            filter(None, side_by_side(partial(problem, first, lane), partial(problem, second, lane))), None
        )


def try_gate_beside_itself(context: StageContext, gate: Gate) -> None:
    """A gate that fails twice beside a copy of itself collides. One that fails once is flaky."""
    failures, recorded = list[Failure](), len(context.log.gates)

    def run(runner: CommandRunner, lane: int) -> bool:
        try:
            runner.run_gate_in_lane(gate, context.calibration.tests)
        except Failure as failure:
            failures.append(failure)
            raise
        return True

    with watching_files(context, gate.title, gate.command):
        failed = side_by_side_problem(context, run)
    if failed and (again := side_by_side_problem(context, run)):
        context.calibration.exclusive[gate.title] = again
    elif failed:
        context.candidate.tally(gate.title).failures += failures
        context.candidate.note_flakes(gate.title)
    del context.log.gates[recorded:]


def _outside_files(context: StageContext, command: str) -> dict[Path, os.stat_result]:
    """The files in the temporary folder, and at or in the absolute paths that the command's scripts name."""
    repo, commit = context.request.spec.repo, context.request.commits[0]
    scripts = repo.read(f"{commit}:{path}" for path in named_files(command, repo.files(commit)))
    text = "\n".join([command, *(script[:200_000].decode(errors="replace") for script in scripts)])
    named = {os.path.expandvars(re.sub("^~", "$HOME", path)) for path in _OUTSIDE_PATH.findall(text)[:200]}
    found = {}
    for place in map(Path, {tempfile.gettempdir(), *named}):
        if place.is_absolute() and place.parts[1:2] not in (("dev",), ("proc",), ("sys",)):
            with contextlib.suppress(OSError, ValueError):
                for path in itertools.islice(place.iterdir(), _MOST_FILES) if place.is_dir() else [place]:
                    with contextlib.suppress(OSError):
                        if path.is_file():
                            found[path] = path.stat()
    return found
