"""A night of simulated training on one GPU, through the real loop, with all times divided by 100.

python benchmarks/costly_runs.py [--minutes 5] [--seed 0]

A run sleeps, and reports a falling loss at 20 steps. Its end varies by 0.01 from seed to seed, and the
seeds of two versions are unrelated. One edit in ten gains 0.05, three do nothing, and six lose up to 0.2.
pevo's own time for each run is not divided, which counts against it.
"""

import argparse
import random
import time
from collections import Counter
from pathlib import Path

from workbench import pevo, workbench

BENCH = """\
import os, random, time
changes = [float(line) for line in open("changes.txt")]
rng = random.Random(repr((os.environ["PEVO_SEED"], changes)))
end = 2 + sum(changes) + rng.gauss(0, 0.01)
for step in range(1, 21):
    time.sleep(SECONDS / 20)
    with open(os.environ["PEVO_CURVE"], "a") as curve:
        print(step, end + 0.6 / step - 0.03 + rng.gauss(0, 0.003), file=curve)
print(end)
"""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    kinds = rng.choices(["gain", "nothing", "loss"], [1, 3, 6], k=300)
    sizes = [
        {"gain": -0.05, "nothing": rng.random() * 1e-9, "loss": rng.uniform(0.01, 0.2)}[one] for one in kinds
    ]
    with workbench(
        {"bench.py": BENCH.replace("SECONDS", str(options.minutes * 0.6)), "changes.txt": "0\n"}
    ) as out:
        Path(out, "edits").write_text("".join(f"{size}\n" for size in sizes))
        agent = (
            'command:echo An idea; sed -n "$(expr ${PEVO_EXPERIMENT#exp-} + 0)p" "$OUT/edits" >> changes.txt'
        )
        pevo("init", "--benchmark", "python3 -S bench.py", "--goal", "min", "--gpus", "0", "--no-check")
        limits = "--time-limit", "288", "--experiments", "300", "--stall", "0", "--no-combine"
        started = time.monotonic()
        found = pevo("optimize", "--agent", agent, *limits)
        hours = (time.monotonic() - started) / 36
    done = [(kind, one) for kind, one in zip(kinds, found["experiments"], strict=False) if one["finished_at"]]
    print(
        f"{len(done)} experiments and {found['benchmark']['runs']} runs in {hours:.1f} hours, start to end."
    )
    print(*sorted(Counter((kind, one["outcome"]) for kind, one in done).items()), found["headline"], sep="\n")


if __name__ == "__main__":
    main()
