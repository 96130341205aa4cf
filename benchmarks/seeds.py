"""The digits example with edits that only reshuffle its random numbers, and then with a wider layer.

python benchmarks/seeds.py [--studies 5] [--no-ops 24]
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from statistics import fmean

from workbench import pevo, workbench

EXAMPLE = Path(__file__).parents[1] / "examples/digits"
# Drawing and dropping some numbers changes each seed's result, and not their distribution.
NO_OP = 'command:echo Draw first; sed -i "/rng = /a\\    rng.random(1${PEVO_EXPERIMENT#exp-})" model.py'
WIDER = "command:echo A wider layer; sed -i 's/^HIDDEN = 4 /HIDDEN = 32 /' model.py"


def accuracy(commit: str) -> float:
    """The mean over twenty seeds that pevo never used, measured apart from it."""
    subprocess.run(["git", "checkout", "-q", commit], check=True)
    command = [sys.executable, "-B", "bench.py", "validation"]
    runs = (
        subprocess.check_output(command, env=os.environ | {"PEVO_SEED": str(2**31 + n)}) for n in range(20)
    )
    return fmean(map(float, runs))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--studies", type=int, default=5)
    parser.add_argument("--no-ops", default="24")
    options = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with workbench({file.name: file.read_text() for file in EXAMPLE.iterdir() if file.is_file()}):
        subprocess.run([sys.executable, "prepare.py"], check=True)
        for _ in range(options.studies):
            limits = "--experiments", options.no_ops, "--stall", "0", "--no-combine", "--parallel", "1"
            kept = pevo("optimize", "--agent", NO_OP, *limits)["counts"].get("kept", 0)
            found = pevo("optimize", "--agent", WIDER, "--experiments", "1", "--no-combine", "--refine", "0")
            true = -accuracy(found["baseline"]["commit"]) + accuracy(found["best"]["commit"])
            subprocess.run(["git", "checkout", "-q", found["baseline"]["commit"]], check=True)
            gain, low, high = (round(found["headline"][key], 4) for key in ("gain", "low", "high"))
            wider = found["experiments"][-1]["status"]
            print(
                f"No-ops kept: {kept}. Wider: {wider}, {gain} ({low} to {high}); apart: {true:.4f}",
                flush=True,
            )
            pevo("reset", "--yes", "--erase")


if __name__ == "__main__":
    main()
