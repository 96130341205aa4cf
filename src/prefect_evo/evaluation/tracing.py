"""Running the programs in `replay/workers` in a workspace, around a study's command or on their own."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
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

_SKIPS_SITE = re.compile(r"\bpy(thon|py)[\d.]*\s+(-\w+\s+)*-[a-zA-Z]*[SIE]")
_PREPARE = r"""
kit=$PEVO_KIT/kit out=$PEVO_KIT/results/replay aside=$PEVO_KIT/results
unset PEVO_KIT
mkdir -p "$out" "$aside/traces" "$aside/checkpoints"
"""
_AROUND = r"""
command=$PEVO_TRACED shell=$(command -v bash || echo sh)
unset PEVO_TRACED
export PYTHONPATH="$kit/python${PYTHONPATH:+:$PYTHONPATH}" EVO_WORKTREE="$PEVO_WORKTREE" PEVO_LANE=0
export EVO_RESULT_PATH="$aside/traces/result" EVO_TRACES_DIR="$aside/traces"
export EVO_CHECKPOINT_DIR="$aside/checkpoints"
"""
_LINES = r"""
touch "$kit/started"
sleep 0.02  # File times are no finer than that.
"$shell" -c "$command" >&2 || exit
find . \( -name node_modules -o -name .git -o -name site-packages \) -prune -o -type f -newer "$kit/started" \
  \( -iname '*cov*' -o -iname '*cobertura*' -o -name '*.info' -o -name '*.out' -o -name '*.xml' \) -print
true
"""
_CALLS = r"""
export NODE_OPTIONS="${NODE_OPTIONS-} --require \"$kit/node/record.cjs\""
command -v python3 >/dev/null || exec "$shell" -c "$command"
record() { python3 -I -S "$kit/command/record.py" "$shell" -c "$command"; }
record
if grep -qs '"again": true' "$out"/command-*.json; then rm "$out"/*; record; fi
"""


class Traced(NamedTuple):
    reports: list[Any]
    """One for each Python process that ran code of the workspace."""
    written: list[str]
    """The files that it wrote and that may be coverage reports."""


def traced(side: CommandRunner, command: str, paths: Sequence[str], **env: str) -> Traced | None:
    """Which lines a command runs. None if it failed, or starts Python in a way that loads no tracer."""
    if paths and _SKIPS_SITE.search(command):
        return None
    finished, reports = _around(side, _LINES, command, {"mode": "lines", "files": paths}, env)
    if finished.problem:
        return None
    lines = finished.stdout.tail.text().splitlines()
    return Traced(reports, [line[2:] for line in lines if line.startswith("./")])


def recorded(side: CommandRunner, command: str, options: Mapping[str, object], **env: str) -> list[Any]:
    """The recorders' reports on a command. One that fails has made its calls all the same."""
    return _around(side, _CALLS, command, {"mode": "calls", **options}, env)[1]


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
        remove(scratch / "kit")
        results = emptied(scratch / "results")
        meter = {**meter, "report": results / "usage"} if meter else {}
        workers = {name: content for name, content in _workers().items() if name.startswith(self.language)}
        inputs = {f"kit/{name}": content for name, content in {**workers, **self.inputs}.items()}
        log = side.request.logs / f"{self.log}.{side.revision.id}.log"
        return Job(
            _PREPARE + self.script, log, {**self.env, "PEVO_KIT": str(scratch)}, (), meter, inputs=inputs
        )

    def _reports(self) -> list[Any]:
        results = self.side.workspace.scratch / "results"
        reports = list(_reports_in(results / "replay"))
        remove(results)
        self.side.require_untouched(self.by)
        return reports


def _around(
    side: CommandRunner, script: str, command: str, options: Mapping[str, object], env: Mapping[str, str]
) -> tuple[Finished, list[Any]]:
    side.workspace.clean()
    env = {**env, "PEVO_TRACED": inner_script(expand(command)), "EVO_EXPERIMENT_ID": side.revision.id}
    inputs = {"recording.json": json.dumps({**options, "out": "../results/replay"}).encode()}
    return Work(side, _AROUND + script, inputs, env, "traced", f"`{one_line(command, 60)}`").run(alone=True)


def _reports_in(folder: Path) -> Iterator[Any]:
    room = MOST_EVIDENCE
    for file in sorted(folder.glob("*.json")):
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= room:
            room -= file.stat().st_size
            with contextlib.suppress(ValueError, RecursionError):
                yield json.loads(file.read_bytes())


@cache
def _workers() -> dict[str, bytes]:
    """With cloudpickle, under a name that the project's own copy does not have."""
    folder = Path(str(files("prefect_evo"))) / "replay" / "workers"
    sources = (file for file in folder.rglob("*") if file.suffix in (".py", ".cjs", ".mjs"))
    found = {file.relative_to(folder).as_posix(): file.read_bytes() for file in sources}
    return found | {"python/pevo_cloudpickle.py": (files("cloudpickle") / "cloudpickle.py").read_bytes()}
