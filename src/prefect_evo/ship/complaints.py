"""What a linter or a type checker says of a change, beside what it said before."""

import re
from collections import Counter
from pathlib import Path

from prefect_evo.conventions.tools import Tool
from prefect_evo.findings import PROJECT_CHECKS, Finding, State
from prefect_evo.process.command import Finished
from prefect_evo.text import count, spelled_out, tail

_NOT_FOUND, _LONGEST_EXAMPLE = 127, 1500
_PLACE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|go|rs)[:(]\d+|^\s+\d+:\d+\s")
_ASIDE = re.compile(r"^\s+at |node_modules/|: note: ")
_GAVE_UP = "errors prevented further checking"
_PACKAGES = {"tsc": "typescript", "biome": "@biomejs/biome"}
_FROM_NPM = ("prettier", "eslint", "standard", *_PACKAGES)


def finding(tool: Tool, state: State, says: str, example: str = "") -> Finding:
    example = spelled_out(example).strip()[:_LONGEST_EXAMPLE]
    return Finding(PROJECT_CHECKS, state, f"{tool.name} {says}", subject=tool.name, example=example)


def is_missing(run: Finished) -> bool:
    return run.exit_code == _NOT_FOUND


def not_run(tool: Tool, run: Finished) -> Finding:
    advice = f"put it on PATH or in the study's set-up, as with `{_installer(tool)}`"
    if is_missing(run):
        return finding(tool, State.NOT_RUN, f"is not installed: {advice}")
    says = f"could not run, and {run.problem}: it needs the project's own version and plug-ins, so {advice}"
    return finding(tool, State.NOT_RUN, says, tail(run.output, _LONGEST_EXAMPLE))


def not_installed(tool: Tool) -> str:
    """A warning for the time before a search."""
    cause = f"The project uses {tool.name}, which is not installed, so pevo ship cannot run it on a change."
    return f"{cause} Put it on PATH, as with `{_installer(tool)}`."


def compared(tool: Tool, before: Finished | None, after: Finished, folder: Path) -> Finding:
    """For a tool that fails on the change. It has no run from `before` if all its files are new."""
    complaints = _complaints(after, folder)
    has_passed = before is not None and not before.problem
    if after.timeout is not None or not (complaints or has_passed):
        return not_run(tool, after)
    if before is None or has_passed:
        example = "\n".join(complaints) or tail(after.output, _LONGEST_EXAMPLE)
        return finding(tool, State.HELD, "passed before, and now fails", example)
    old = Counter(map(_gist, _complaints(before, folder)))
    if not old or before.timeout is not None or _GAVE_UP in before.output:
        return not_run(tool, before)
    new = Counter(map(_gist, complaints)) - old
    if not new:
        return finding(tool, State.PASSED, "failed before, and has no new complaint")
    example = "\n".join(line for line in complaints if _gist(line) in new)
    return finding(tool, State.HELD, f"failed before, and has {count(new.total(), 'new complaint')}", example)


def _complaints(run: Finished, folder: Path) -> list[str]:
    """The lines that point at a place in the code, with paths that start at the folder in which it ran."""
    output = f"{run.stdout.tail.text()}\n{run.stderr.tail.text()}".replace(f"{folder}/", "")
    return [line for line in output.splitlines() if _PLACE.search(line) and not _ASIDE.search(line)]


def _gist(complaint: str) -> tuple[str, ...]:
    """Its words, without the numbers that move when lines are added."""
    return tuple(word for word in re.findall(r"\w+", complaint) if not word.isdigit())


def _installer(tool: Tool) -> str:
    program = tool.name.split()[0]
    if program in _FROM_NPM:
        return f"npm install {_PACKAGES.get(program, program)}"
    if program == "cargo":
        return "rustup component add rustfmt clippy"
    return "conda install go" if program in ("go", "gofmt") else f"pip install {program}"
