"""How long a user or an agent slot waits."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

from contenders import run
from workbench import PEVO

SLOTS = 16


def first_agent_call(root: Path) -> float:
    """From the command to the agent's first line, in a study that has its baseline."""
    mark, began = root.parent / "called", time.time()
    run(*PEVO, "optimize", f"--agent=command:touch '{mark}'", "--experiments=1", cwd=root)
    return mark.stat().st_mtime - began


def busy_share(root: Path) -> float:
    """The share of the slots' time with an agent in it, from the first one's start to the last one's."""
    rng, log, naps = random.Random(0), root.parent / "slots", root.parent / "naps"
    naps.write_text("".join(f"{min(60, 5 * rng.paretovariate(1.1)):.1f}\n" for _ in range(1000)))
    agent = (
        f"""n=$(expr "${{PEVO_EXPERIMENT#exp-}}" + 0); a=$(date +%s.%N); sleep $(sed -n "$n"p '{naps}');"""
        f"echo $((2000 + n)) > cost; echo $a $(date +%s.%N) >> '{log}'"
    )
    flags = f"--parallel={SLOTS}", f"--experiments={6 * SLOTS}", "--stall=0"
    run(*PEVO, "optimize", f"--agent=command:{agent}", *flags, cwd=root)
    spans = [tuple(map(float, line.split())) for line in log.read_text().splitlines()]
    first, last = min(start for start, _ in spans), max(start for start, _ in spans)
    return sum(min(end, last) - start for start, end in spans) / (SLOTS * (last - first))


def first_demo(home: Path) -> tuple[float, float]:
    """To its first output and to its end, from a new install that has no bytecode, database or server."""
    home.mkdir()
    checkout, python = Path(__file__).parent.parent, home / "venv/bin/python"
    run("uv", "venv", "--python", sys.executable, "venv", cwd=home)
    run(
        "uv",
        "pip",
        "install",
        "--offline",
        "-p",
        python,
        "-c",
        checkout / "constraints.txt",
        checkout,
        cwd=home,
    )
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PREFECT_", "PEVO_", "XDG_", "PYTHON"))
    }
    began = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        [python.with_name("pevo"), "demo"], env={**env, "HOME": str(home), "TMPDIR": str(home)}, **pipes
    ) as demo:
        demo.stdout.read(1)
        first = time.perf_counter() - began
        assert b"Gain: " in demo.stdout.read()
    return first, time.perf_counter() - began
