"""Running one of a study's commands once more, under `process/tracer.py`. Such a run decides nothing."""

import contextlib
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.process.capture import TAIL_BYTES
from prefect_evo.process.shell import inner_script
from prefect_evo.text import one_line
from prefect_evo.workspace.environment import expand

_MOST_FILES = 1500
_SKIPS_SITE = re.compile(r"\bpy(thon|py)[\d.]*\s+(-\w+\s+)*-[a-zA-Z]*[SIE]")
_SCRIPT = r"""
aside=$(mktemp -d) || exit
trap 'rm -rf "$aside"' EXIT
mkdir "$aside/traces" "$aside/checkpoints"
printf %s "$PEVO_TRACER" > "$aside/sitecustomize.py"
printf %s "$PEVO_TRACER_OPTIONS" > "$aside/options.json"
sleep 0.02  # File times are no finer than that.
(
  command=$PEVO_TRACED; unset PEVO_TRACER PEVO_TRACER_OPTIONS PEVO_TRACED
  export PYTHONPATH="$aside${PYTHONPATH:+:$PYTHONPATH}" EVO_WORKTREE="$PEVO_WORKTREE" PEVO_LANE=0
  export EVO_RESULT_PATH="$aside/result" EVO_TRACES_DIR="$aside/traces"
  export EVO_CHECKPOINT_DIR="$aside/checkpoints"
  eval "$command"
) >&2 || exit
cat "$aside"/*.report 2>/dev/null
find . \( -name node_modules -o -name .git -o -name site-packages \) -prune -o \
  -type f -newer "$aside/options.json" \
  \( -iname '*cov*' -o -iname '*cobertura*' -o -name '*.info' -o -name '*.out' -o -name '*.xml' \) -print
true
"""


class Traced(NamedTuple):
    reports: list[Any]
    """One for each Python process that ran code of the workspace."""
    written: list[str]
    """The files that it wrote and that may be coverage reports."""


def traced(
    side: CommandRunner, command: str, mode: Literal["lines", "calls"], paths: Sequence[str], **env: str
) -> Traced | None:
    """None if the command failed, or starts Python in a way that loads no tracer."""
    if paths and _SKIPS_SITE.search(command):
        return None
    variables = {
        "PEVO_TRACER": (files("prefect_evo.process") / "tracer.py").read_text() if paths else "",
        "PEVO_TRACER_OPTIONS": json.dumps({"mode": mode, "files": paths[:_MOST_FILES]}),
        "PEVO_TRACED": inner_script(expand(command)),
        "EVO_EXPERIMENT_ID": side.revision.id,
    }
    side.workspace.clean()
    by = f"`{one_line(command, 60)}`"
    finished = side.run(_SCRIPT, f"traced.{side.revision.id}", variables | env, alone=True, by=by)
    if finished.problem or finished.stdout.tail.total > TAIL_BYTES:
        return None
    found = Traced([], [])
    for line in finished.stdout.tail.text().splitlines():
        if line.startswith("./"):
            found.written.append(line[2:])
        else:
            with contextlib.suppress(ValueError, RecursionError):
                found.reports.append(json.loads(line))
    return found
