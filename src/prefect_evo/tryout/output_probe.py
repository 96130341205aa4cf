"""The probe of a slow command: what it prints, and the files that it writes."""

import shlex
from dataclasses import dataclass

from prefect_evo.evaluation.probe import differences
from prefect_evo.process.capture import TAIL_BYTES
from prefect_evo.tryout.trial import Trial, Values

_MOST_FILES = 20
_LOOK = r"""
aside=$(mktemp -d); touch "$aside/started"; sleep 0.02
(
{command}
) >"$aside/out" 2>"$aside/err"
for stream in out err; do wc -c <"$aside/$stream"; cksum <"$aside/$stream"; done
find . -name .git -prune -o -name __pycache__ -prune -o -type f -newer "$aside/started" -exec cksum {{}} +
echo ---; head -c 200000 "$aside/out"
"""


@dataclass(frozen=True)
class _Look:
    size: int
    digest: str
    error_size: int
    error_digest: str
    files: dict[str, str]
    lines: list[str]


def probe_for(trial: Trial, values: Values, limit: float) -> str | None:
    """A command that shows whatever two runs give alike. None if that is nothing."""
    command = values["benchmark"]
    first, second = (_look(trial, values, limit) for _ in range(2))
    files = [name for name, digest in first.files.items() if second.files.get(name) == digest][:_MOST_FILES]
    varying = {one.line for one in differences(first.lines, second.lines)}
    is_steady = len(first.lines) == len(second.lines) and 2 * len(varying) <= len(first.lines)
    if 0 < first.size <= TAIL_BYTES / 2 and is_steady:
        shown = command
    elif first.size and first.digest == second.digest:
        shown = f"({command}) | cksum"
    elif files:
        shown = f"({command}) >/dev/null"
    elif first.error_size and first.error_digest == second.error_digest:
        return f"({command}) 2>&1 >/dev/null"
    else:
        return None
    return f"{shown} && cksum {shlex.join(files)}" if files else shown


def _look(trial: Trial, values: Values, limit: float) -> _Look:
    _, output = trial.output_of(values, _LOOK.format(command=values["benchmark"]), limit)
    facts, _, text = output.partition("---\n")
    size, digest, error_size, error_digest, *written = facts.splitlines()
    files = {
        name.removeprefix("./"): checksum for checksum, _, name in (line.split(" ", 2) for line in written)
    }
    return _Look(int(size), digest, int(error_size), error_digest, files, text.splitlines())
