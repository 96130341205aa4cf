"""One job for four tools: an instant agent writes a number for the benchmark to print. Each fifth wins."""

import json
import resource
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil
from workbench import PEVO

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.evo import BIN, Evo
from support.model import ScriptedModel

AGENT = 'command:n=$(expr "${PEVO_EXPERIMENT#exp-}" + 0); echo $((n % 5 ? 2000 + n : 50 - n)) > cost'
BENCHMARK = 'printf \'{"score": %s}\' "$(cat "$(dirname "$0")/cost")"\n'
IDENTITY = {
    f"GIT_{who}_{what}": "bench@localhost" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


class Cost(NamedTuple):
    wall: float
    cpu: float
    server: float = 0
    """The part of the CPU that was the Prefect server's."""


def cost_of(number: int) -> int:
    return 2000 + number if number % 5 else 50 - number


def run(*argv: str | Path, cwd: Path) -> str:
    return subprocess.run(argv, cwd=cwd, check=True, capture_output=True, text=True).stdout


def timed(work: Callable[[], object]) -> Cost:
    """The CPU is that of the programs that it ran, with their children."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, before = time.perf_counter(), cpu()
    work()
    return Cost(time.perf_counter() - wall, cpu() - before)


class Contender(ABC):
    def __init__(self, root: Path, files: int) -> None:
        self.root, self.done = root, 0
        root.mkdir()
        for number in range(files - 2):
            (folder := root / f"part-{number // 100}").mkdir(exist_ok=True)
            (folder / f"{number}.txt").write_text(f"{number}\n" * 50)
        (root / "cost").write_text("100\n")
        (root / "bench.sh").write_text(BENCHMARK)
        for command in ("init -q -b main", "config gc.auto 0", "add .", "commit -qm Start"):
            run("git", *command.split(), cwd=root)

    def each(self, count: int) -> Cost:
        return Cost(*(part / count for part in timed(lambda: self.experiments(count))))

    @abstractmethod
    def experiments(self, count: int) -> None: ...


class Pevo(Contender):
    def __init__(self, root: Path, files: int, server: psutil.Process, parallel: int = 1) -> None:
        super().__init__(root, files)
        self._server, self._parallel, self.peak_megabytes = server, parallel, 0.0
        run(
            *PEVO,
            "init",
            "--benchmark=sh bench.sh",
            "--goal=min",
            "--edit=cost",
            f"--agent={AGENT}",
            cwd=root,
        )
        self.experiments(5)

    def experiments(self, count: int) -> None:
        run(*self._command(count), cwd=self.root)

    def each(self, count: int) -> Cost:
        """From one verdict of a run to a later one, so that its start and its end play no part."""
        meters = []
        with psutil.Popen(
            self._command(count + 7), cwd=self.root, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        ) as flow:
            for line in flow.stderr:
                if line.startswith(b"exp-"):
                    server = sum(self._server.cpu_times()[:2])
                    meters.append((time.perf_counter(), sum(flow.cpu_times()[:4]) + server, server))
                    self.peak_megabytes = max(self.peak_megabytes, flow.memory_info().rss / 2**20)
        assert flow.returncode == 0
        return Cost(
            *((last - first) / count for first, last in zip(meters[4], meters[4 + count], strict=True))
        )

    def _command(self, count: int) -> list[str]:
        return [*PEVO, "optimize", f"--experiments={count}", f"--parallel={self._parallel}", "--stall=0"]


class RealEvo(Contender):
    def __init__(self, root: Path, files: int) -> None:
        super().__init__(root, files)
        self.evo, self._best = Evo(root, root.parent), "root"
        self.evo.init("--target", "cost", "--metric", "min", "--benchmark", "sh {worktree}/bench.sh")
        self.experiments(1)

    def experiments(self, count: int) -> None:
        for number in range(self.done, self.done + count):
            opened = self.evo.new(self._best, "An idea")
            Path(opened["worktree"], "cost").write_text(f"{cost_of(number)}\n")
            if "COMMITTED" in self.evo("run", opened["id"]):
                self._best = opened["id"]
        self.done += count


class BareGit(Contender):
    """One recycled work tree, a commit for each experiment, and no record of scores."""

    def experiments(self, count: int) -> None:
        for number in range(self.done, self.done + count):
            edit = f"git checkout -qf --detach main && git clean -fdq && echo {cost_of(number)} > cost"
            run(
                "sh",
                "-c",
                f"{edit} && git commit -qam Idea && git tag {number}x && sh bench.sh",
                cwd=self.root,
            )
        self.done += count


class OpenEvolve(Contender):
    """Its agent is a scripted server, whose CPU is not counted."""

    def each(self, count: int) -> Cost:
        """A short run is taken from a long one."""
        short, long = timed(lambda: self.experiments(1)), timed(lambda: self.experiments(1 + count))
        return Cost(*((more - less) / count for less, more in zip(short, long, strict=True)))

    def experiments(self, count: int) -> None:
        (self.root / "program.py").write_text("COST = 100\n")
        score = "{'combined_score': -runpy.run_path(path)['COST']}"
        (self.root / "evaluator.py").write_text(f"import runpy\ndef evaluate(path): return {score}\n")
        with ScriptedModel() as model:
            model.edit = lambda request: f"```python\nCOST = {cost_of(len(model.requests))}\n```"
            config = {
                "diff_based_evolution": False,
                "llm": {"models": [{"name": "scripted"}], "api_base": model.url, "api_key": "dummy"},
                "evaluator": {"cascade_evaluation": False, "parallel_evaluations": 1},
            }
            (self.root / "config.yaml").write_text(json.dumps(config))
            program = BIN.parent.parent / "openevolve/bin/openevolve-run"
            run(program, "program.py", "evaluator.py", "-c", "config.yaml", "-i", str(count), cwd=self.root)
            assert len(model.requests) == count
