"""Running the programs in `replay/workers` in a workspace, around a study's command or on their own."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.result_dir import MOST_EVIDENCE
from prefect_evo.process.command import Finished
from prefect_evo.process.shell import inner_script
from prefect_evo.text import one_line
from prefect_evo.workspace.base import Job
from prefect_evo.workspace.environment import expand
from prefect_evo.workspace.files import emptied, remove

_PREPARE = r"""
kit=$PEVO_KIT/kit out=$PEVO_KIT/results/replay aside=$PEVO_KIT/results
unset PEVO_KIT
mkdir -p "$out" "$aside/traces" "$aside/checkpoints"
"""
_CALLS = r"""
command=$PEVO_TRACED shell=$(command -v bash || echo sh)
unset PEVO_TRACED
export PYTHONPATH="$kit/python${PYTHONPATH:+:$PYTHONPATH}"
export NODE_OPTIONS="${NODE_OPTIONS-} --require \"$kit/node/record.cjs\""
command -v python3 >/dev/null || exec "$shell" -c "$command"
record() { python3 -I -S "$kit/command/record.py" "$shell" -c "$command"; }
record
if grep -qs '"again": true' "$out"/command-*.json; then rm "$out"/*; record; fi
"""


def recorded(side: CommandRunner, command: str, options: Mapping[str, object], **env: str) -> list[Any]:
    """The recorders' reports on a command. One that fails has made its calls all the same."""
    side.workspace.clean()
    env = {**env, **results_aside(side), "PEVO_TRACED": inner_script(expand(command))}
    work = Work(side, _CALLS, settings("calls", options), env, "traced", f"`{one_line(command, 60)}`")
    return work.run(alone=True)[1]


def settings(mode: str, options: Mapping[str, object]) -> dict[str, bytes]:
    """The file of a kit that tells a recorder or the line tracer what to do."""
    return {"recording.json": json.dumps({"mode": mode, **options, "out": "../results/replay"}).encode()}


class Work(NamedTuple):
    """A script that finds the workers and `inputs` in `$kit`, and leaves JSON files in `$out`."""

    side: CommandRunner
    script: str
    inputs: Mapping[str, bytes]
    env: Mapping[str, str]
    log: str
    by: str
    language: str = ""
    """The only one whose workers it needs."""

    def run(self, *, alone: bool) -> tuple[Finished, list[Any]]:
        job = self._prepared()
        with self.side.workspace.lane(1, alone=True) if alone else self.side.lane(alone=False):
            finished = self.side.workspace.run(job.command, job.log, env=job.env, inputs=job.inputs)
        return finished, self._reports()

    def run_beside(self, other: "Work", core: int) -> list[tuple[Finished, list[Any]]]:
        """At the same time and on one core, so that both meet the same noise."""
        with self.side.lane(alone=True) as lane:
            meter = {"core": core, "lane": lane, "lanes": self.side.request.spec.config.lanes, "tell": 1}
            ours, theirs = (work._prepared(meter) for work in (self, other))
            ended = self.side.workspace.measure_together(ours, other.side.workspace, theirs)
        return [(ended[0], self._reports()), (ended[1], other._reports())]

    def _prepared(self, meter: Mapping[str, object] | None = None) -> Job:
        side, scratch = self.side, self.side.workspace.scratch
        meter = {**meter, "report": scratch / "results" / "usage"} if meter else {}
        needed = {name: content for name, content in workers().items() if name.startswith(self.language)}
        inputs = new_kit(side, {**needed, **self.inputs})
        log = side.request.logs / f"{self.log}.{side.revision.id}.log"
        return Job(
            _PREPARE + self.script, log, {**self.env, "PEVO_KIT": str(scratch)}, (), meter, inputs=inputs
        )

    def _reports(self) -> list[Any]:
        reports = take_reports(self.side)
        self.side.require_untouched(self.by)
        return reports


def results_aside(side: CommandRunner) -> dict[str, str]:
    """The variables that a benchmark expects, for a run whose score nobody reads."""
    results = side.workspace.scratch / "results"
    return {
        "EVO_WORKTREE": str(side.workspace.path),
        "EVO_EXPERIMENT_ID": side.revision.id,
        "EVO_RESULT_PATH": str(results / "traces" / "result"),
        "EVO_TRACES_DIR": str(results / "traces"),
        "EVO_CHECKPOINT_DIR": str(results / "checkpoints"),
        "PEVO_LANE": "0",
    }


def new_kit(side: CommandRunner, content: Mapping[str, bytes]) -> dict[str, bytes]:
    """Remove the last kit and its results, and give the inputs of a job that has these files in its kit."""
    remove(side.workspace.scratch / "kit")
    emptied(side.workspace.scratch / "results")
    return {f"kit/{name}": one for name, one in content.items()}


def take_reports(side: CommandRunner) -> list[Any]:
    results = side.workspace.scratch / "results"
    reports = list(_reports_in(results / "replay"))
    remove(results)
    return reports


def _reports_in(folder: Path) -> Iterator[Any]:
    room = MOST_EVIDENCE
    for file in sorted(folder.glob("*.json")):
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= room:
            room -= file.stat().st_size
            with contextlib.suppress(ValueError, RecursionError):
                yield json.loads(file.read_bytes())


@cache
def workers() -> dict[str, bytes]:
    """With cloudpickle, under a name that the project's own copy does not have."""
    folder = Path(str(files("prefect_evo"))) / "replay" / "workers"
    sources = (file for file in folder.rglob("*") if file.suffix in (".py", ".cjs", ".mjs"))
    found = {file.relative_to(folder).as_posix(): file.read_bytes() for file in sources}
    return found | {"python/pevo_cloudpickle.py": (files("cloudpickle") / "cloudpickle.py").read_bytes()}
