"""Our Prefect server under strain.

`studies`: eight studies start at once on one `pevo up`, beside a ninth that keeps it busy.
`interrupts`: a first start is ended at a random moment, fifty times, and the next start must work.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workbench import PEVO, pevo, scratch_repo, served

AGENT = 'command:expr 1000000 - "${PEVO_EXPERIMENT#exp-}" > cost'
FILES = {"cost": "1000000\n", "pevo.toml": 'benchmark = "cat cost"\ngoal = "min"\ncheck = false\n'}


def optimize(experiments: int, folder: Path | None = None) -> subprocess.Popen[str]:
    command = [*PEVO, "optimize", "--agent", AGENT, "--experiments", str(experiments), "--stall", "0"]
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, "--no-combine"], cwd=folder, start_new_session=True, **output)


def timed(folder: Path) -> tuple[float, float, int]:
    """The seconds from the command to its baseline, and to its end; and its exit code."""
    began, started = time.monotonic(), float("inf")
    with optimize(20, folder) as run:
        for line in run.stderr or ():
            if line.startswith("Measuring the baseline"):
                started = time.monotonic() - began
    return started, time.monotonic() - began, run.returncode


def studies(out: Path) -> None:
    folders = [shutil.copytree(Path.cwd(), out / f"study-{number}") for number in range(8)]
    with served(), optimize(100_000) as busy, ThreadPoolExecutor(9) as threads:
        assert busy.stderr and any(line.startswith("exp-0010") for line in busy.stderr)
        threads.submit(busy.stderr.read)
        starts, ends, codes = zip(*threads.map(timed, folders), strict=True)
        pevo("stop")
    print(f"They started after {min(starts):.0f} to {max(starts):.0f} s, and ended within {max(ends):.0f} s.")
    print(f"Exit codes: {codes}")


def interrupts(out: Path) -> None:
    began = time.monotonic()
    with optimize(0) as first:
        assert first.stderr and any(line.startswith("Measuring the baseline") for line in first.stderr)
        span = time.monotonic() - began
        first.communicate()
    print(f"A first start takes {span:.1f} s.", flush=True)
    rng, results = random.Random(0), Counter[tuple[str, int]]()
    for number in range(50):
        os.environ["PEVO_STATE_DIR"] = str(out / f"state-{number}")
        how, victim = rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL]), optimize(0)
        time.sleep(rng.uniform(0, span))
        victim.send_signal(how)
        victim.communicate()
        (again := optimize(0)).communicate()
        results[how.name, again.returncode] += 1
    print(f"By the signal, and the exit code of the next start: {dict(results)}")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    with scratch_repo(FILES) as scratch:
        {"studies": studies, "interrupts": interrupts}[sys.argv[1]](scratch)
