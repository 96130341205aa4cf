"""pevo beside evo, OpenEvolve and bare git. It writes its tables into the README beside it.

First run `bash tests/install-peers.sh all`. With names, only those parts run, and nothing is written.
"""

import compileall
import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import TypeVar

import psutil
import waiting
from contenders import IDENTITY, BareGit, Contender, Cost, OpenEvolve, Pevo, RealEvo, run, timed
from large_study import grow
from workbench import PEVO, scratch_repo

T = TypeVar("T")
ROUNDS = 3
PAGE = Path(__file__).with_name("README.md")


def interleaved(rounds: int, *measures: Callable[[], T]) -> list[tuple[T, ...]]:
    return list(zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True))


class Tables:
    def __init__(self, out: Path, server: psutil.Process) -> None:
        self._out, self._server = out, server
        self.costs = [
            "| Each further experiment | Wall, ms | CPU, ms | of which the server |",
            "|---|---|---|---|",
        ]
        self.targets = ["| Measure | Target | Result | Met |", "|---|---|---|---|"]

    def small(self) -> None:
        ours, _, evo, *_ = self._costs(
            {
                "pevo, 10 files": (self._pevo("small", 10), 40),
                "pevo with `--parallel 2`": (self._pevo("twice", 10, parallel=2), 40),
                "evo": (RealEvo(self._out / "evo", 10), 5),
                "bare git": (BareGit(self._out / "git", 10), 50),
                "OpenEvolve, which does no git work": (OpenEvolve(self._out / "openevolve", 2), 100),
            }
        )
        self._at_most("wall time against evo's, 10 files", 0.2, ours.wall / evo.wall)
        self._at_most("CPU against evo's, 10 files", 0.35, ours.cpu / evo.cpu)

    def large(self) -> None:
        ours, evo, _ = self._costs(
            {
                "pevo, 20,000 files": (self._pevo("large", 20_000), 10),
                "evo, 20,000 files": (RealEvo(self._out / "evo-large", 20_000), 5),
                "bare git, 20,000 files": (BareGit(self._out / "git-large", 20_000), 5),
            }
        )
        self._at_most("wall time against evo's, 20,000 files", 0.2, ours.wall / evo.wall)

    def deep(self) -> None:
        few, many = self._pevo("few", 10), self._pevo("many", 10)
        grow(few.root, 50)
        grow(many.root, 5000)
        young, old = self._costs({"pevo, from 50 in the tree": (few, 30), "pevo, from 5,000": (many, 30)})
        self._at_most("wall time at 5,000 experiments against 50", 1.2, old.wall / young.wall)
        self._at_most("CPU, the same", 1.2, old.cpu / young.cpu)
        self._at_most("peak memory, the same", 1.5, many.peak_megabytes / few.peak_megabytes)

    def quick(self) -> None:
        ours, theirs = self._pevo("quick", 10), RealEvo(self._out / "evo-quick", 10)
        theirs.experiments(5)
        for word in ("status", "--help"):
            calls = (lambda word=word: run(*PEVO, word, cwd=ours.root)), (lambda word=word: theirs.evo(word))
            mine, evos = map(median, interleaved(9, *(lambda call=call: timed(call).wall for call in calls)))
            self._at_most(f"`pevo {word}` against evo's", 1, mine / evos, f"{mine:.2f} s against {evos:.2f}")
        load = (sys.executable, "-c", "from prefect import flow")
        measures = (
            (lambda: waiting.first_agent_call(ours.root)),
            (lambda: timed(lambda: run(*load, cwd=ours.root)).wall),
        )
        first, prefect = map(median, interleaved(5, *measures))
        name = "`pevo optimize` to its first agent call, against importing Prefect"
        self._at_most(name, 1.5, first / prefect, f"{first:.2f} s against {prefect:.2f}")

    def slots(self) -> None:
        share = waiting.busy_share(self._pevo("slots-repo", 10).root)
        self._row("16 agent slots are busy", "at least 95%", f"{share:.1%}", met=share >= 0.95)

    def demo(self) -> None:
        first, whole = waiting.first_demo(self._out / "fresh")
        self._row("`pevo demo` on a fresh install", "90 s", f"{whole:.0f} s", met=whole <= 90)
        self._row("its first output", "1 s", f"{first:.2f} s", met=first <= 1)

    def _pevo(self, name: str, files: int, parallel: int = 1) -> Pevo:
        return Pevo(self._out / name, files, self._server, parallel)

    def _costs(self, field: dict[str, tuple[Contender, int]]) -> list[Cost]:
        rounds = interleaved(
            ROUNDS, *(lambda one=one, count=count: one.each(count) for one, count in field.values())
        )
        costs = [Cost(*map(median, zip(*runs, strict=True))) for runs in rounds]
        for name, cost in zip(field, costs, strict=True):
            self.costs.append(
                f"| {name} | {' | '.join(f'{1000 * part:.0f}' if part else '' for part in cost)} |"
            )
        return costs

    def _at_most(self, name: str, most: float, ratio: float, detail: str = "") -> None:
        self._row(name, f"at most {most:g}", f"{ratio:.2f}{detail and f' ({detail})'}", met=ratio <= most)

    def _row(self, *cells: str, met: bool) -> None:
        self.targets.append(f"| {' | '.join(cells)} | {'yes' if met else '**no**'} |")


@contextlib.contextmanager
def pevo_up() -> Iterator[psutil.Process]:
    """Yields its Prefect server."""
    with psutil.Popen([*PEVO, "up"], stdout=subprocess.PIPE, text=True) as up:
        try:
            next(line for line in up.stdout if line.startswith("Ready"))
            yield next(child for child in up.children() if "uvicorn" in child.cmdline())
        finally:
            up.terminate()


def main(parts: list[str]) -> None:
    os.environ |= IDENTITY
    for folder in ("src", "blocks", "tasks", "flows", "hooks"):  # The peers have their bytecode too.
        compileall.compile_dir(PAGE.parent.parent / folder, quiet=1)
    with scratch_repo({"file": ""}) as out, pevo_up() as server:
        tables = Tables(out, server)
        for part in parts or ("small", "large", "deep", "quick", "slots", "demo"):
            print(part, file=sys.stderr)
            getattr(tables, part)()
            print(*tables.targets[2:], *tables.costs[2:], sep="\n", file=sys.stderr)
    print(text := "\n".join([*tables.targets, "", *tables.costs]))
    if not parts:
        PAGE.write_text(
            re.sub(r"(?s)(?<=<!-- peers -->\n).*(?=\n<!-- end -->)", lambda _: text, PAGE.read_text())
        )


if __name__ == "__main__":
    main(sys.argv[1:])
