"""How often the benchmark and the gate run for `pevo check`, one win of 30% with 2% noise, and `pevo ship`.

python benchmarks/run_counts.py [--rounds 1] [FLAG OF pevo init...]
"""

import argparse
import shlex
import sys
from collections import Counter
from pathlib import Path

from workbench import pevo, workbench

PYTHON = shlex.quote(sys.executable)
WORK = """def total(count):
    result = 0
    for number in range(count):
        result += number
    for number in range(count * 3 // 7):
        result += number * 0
    return result
"""
NEEDLESS_LOOP = "5,6d"
TALLY = """import os

with open(os.environ["TALLY"], "a") as tally:
    tally.write("{name}\\n")
"""
BENCHMARK = """import random
import time

from work import total

count = 2_000_000 + int(os.environ.get("PEVO_SEED", "0")) % 1000
started = time.perf_counter()
total(count)
print(f"METRIC time={(time.perf_counter() - started) * random.gauss(1000, 20):.3f} ms")
"""
GATE = """from work import total

assert [total(count) for count in (0, 1, 5, 100)] == [0, 0, 10, 4950]
"""
FILES = {
    "work.py": WORK,
    "bench.py": TALLY.format(name="benchmark") + BENCHMARK,
    "test_work.py": TALLY.format(name="gate") + GATE,
    ".gitignore": "__pycache__/\n",
}


def count_runs(flags: list[str]) -> dict[str, Counter[str]]:
    with workbench(FILES) as out:
        tally = Path(out, "tally")
        python = f"TALLY={tally} {PYTHON}"
        init = ("--benchmark", f"{python} bench.py", "--gate", f"{python} test_work.py", "--goal", "min")
        steps = {
            "init": (*init, "--edit", "work.py", *flags),
            "check": (),
            "optimize": ("--agent", f"command:sed -i {NEEDLESS_LOOP} work.py", "--experiments", "1"),
            "ship": (),
        }
        counts = {}
        for command, arguments in steps.items():
            tally.write_text("")
            result = pevo(command, *arguments)
            counts[command] = Counter(tally.read_text().split())
            if command == "optimize" and result["experiments"][-1]["status"] != "kept":
                sys.exit(f"The win was not kept: {result['experiments'][-1]['reason']}")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=1)
    options, flags = parser.parse_known_args()
    for _ in range(options.rounds):
        counts = count_runs(flags)
        counts["in all"] = sum(counts.values(), Counter())
        for name in ("benchmark", "gate"):
            print(
                f"{name}: " + ", ".join(f"{step} {runs[name]}" for step, runs in counts.items()), flush=True
            )


if __name__ == "__main__":
    main()
