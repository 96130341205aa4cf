"""pevo compare beside hyperfine and pyperf: the same pairs of commits, and the same time for each.

python benchmarks/compare_tools.py [--gains 5] [--comments 5] [--seconds 60] [--busy LOOPS]

All three time the whole command, and look for any difference, so pevo gets `--min-gain 0`.
Neither peer prints an interval for the difference, so each gets
Welch's 95% interval from its own runs. The peers' verdicts are their own:
- pyperf calls a difference significant by a t-test;
- hyperfine prints a ratio with its standard deviation, and a gain counts if it is more than that.
  Its second row judges the same runs by the interval instead, as its script welch_ttest.py would.
"""

import argparse
import json
import math
import random
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median, stdev

import planted
import pyperf
from scipy.stats import ttest_ind
from workbench import PEVO, scratch_repo


@dataclass(frozen=True)
class Finding:
    outcome: str
    width: float
    """Of the 95% interval, as a fraction of the old time."""
    seconds: float


def run(*words: object) -> str:
    return subprocess.run([*map(str, words)], check=True, capture_output=True, text=True).stdout


def checked_out(commit: str, folder: Path) -> list[str]:
    """The command that runs the benchmark of a commit, once its bytecode has been written."""
    run("git", "worktree", "add", "--detach", folder, commit)
    command = [*shlex.split(planted.PYTHON), str(folder / "bench.py")]
    run(*command)
    return command


def welch(old: Sequence[float], new: Sequence[float]) -> tuple[float, float]:
    bounds = ttest_ind(old, new, equal_var=False).confidence_interval()
    return float(bounds.low) / fmean(old), float(bounds.high) / fmean(old)


def direction(gain: float, *, significant: bool) -> str:
    return ("better" if gain > 0 else "worse") if significant else "neither"


def ours(commit: str, seconds: float) -> dict[str, Finding]:
    flags = [
        "--benchmark",
        f"{planted.PYTHON} bench.py",
        "--metric",
        "wall-time",
        "--min-gain",
        "0",
        "--json",
    ]
    started = time.monotonic()
    # A sixth of the time is left for the baseline's calibration, which the peers do not have.
    words = [*PEVO, "compare", "HEAD", commit, *flags, "--measure-time", str(round(seconds * 5 / 6))]
    found = json.loads(subprocess.run(words, capture_output=True, text=True).stdout)
    print(f"pevo compare estimates a gain of {found['gain']:.2%}")
    return {
        "pevo compare": Finding(found["outcome"], found["high"] - found["low"], time.monotonic() - started)
    }


def hyperfine(commands: Sequence[list[str]], runs: int, out: Path) -> dict[str, Finding]:
    started, report = time.monotonic(), out / "hyperfine.json"
    run("hyperfine", "-N", "--runs", runs, "--export-json", report, *map(shlex.join, commands))
    seconds = time.monotonic() - started
    old, new = (one["times"] for one in json.loads(report.read_text())["results"])
    gain, (low, high) = math.log(fmean(old) / fmean(new)), welch(old, new)
    deviation = math.hypot(*(stdev(times) / fmean(times) for times in (old, new)))
    return {
        "hyperfine": Finding(direction(gain, significant=abs(gain) > deviation), high - low, seconds),
        "hyperfine, by the interval": Finding(
            direction(gain, significant=low * high > 0), high - low, seconds
        ),
    }


def pyperf_compare_to(commands: Sequence[list[str]], runs: int, out: Path) -> dict[str, Finding]:
    started, reports = time.monotonic(), [out / "old.json", out / "new.json"]
    # Each of its processes makes one warm-up run and three that count.
    repeats = ["--processes", max(2 * runs // 7, 2), "--loops", 1]
    for command, report in zip(commands, reports, strict=True):
        report.unlink(missing_ok=True)
        run(
            sys.executable,
            "-m",
            "pyperf",
            "command",
            "--name",
            "parse",
            *repeats,
            "-o",
            report,
            "--",
            *command,
        )
    said, seconds = run(sys.executable, "-m", "pyperf", "compare_to", *reports), time.monotonic() - started
    old, new = (pyperf.Benchmark.load(str(report)).get_values() for report in reports)
    outcome, (low, high) = (
        direction(fmean(old) - fmean(new), significant="not significant" not in said),
        welch(old, new),
    )
    return {"pyperf compare_to": Finding(outcome, high - low, seconds)}


def runs_that_fit(command: list[str], seconds: float) -> int:
    """How many runs each of two commands gets, at the machine's speed just now."""
    started = time.monotonic()
    for _ in range(3):
        run(*command)
    return max(round(3 * seconds / (2 * (time.monotonic() - started))), 2)


def main() -> None:
    parser = argparse.ArgumentParser()
    for name, default in (("--gains", 5), ("--comments", 5), ("--seconds", 60), ("--busy", 0)):
        parser.add_argument(name, type=int, default=default)
    options, rng = parser.parse_args(), random.Random(0)
    edits = [True] * options.gains + [False] * options.comments
    rng.shuffle(edits)
    found = defaultdict[str, list[tuple[bool, Finding]]](list)
    with scratch_repo(planted.files()) as out, planted.busy_loops(options.busy):
        for number, gain in enumerate(edits):
            commit = planted.commit_edit(number, gain=gain)
            commands = [
                checked_out("HEAD", out / f"old-{number}"),
                checked_out(commit, out / f"new-{number}"),
            ]
            for peer in rng.sample([None, hyperfine, pyperf_compare_to], 3):
                findings = (
                    peer(commands, runs_that_fit(commands[0], options.seconds), out)
                    if peer
                    else ours(commit, options.seconds)
                )
                for tool, finding in findings.items():
                    found[tool].append((gain, finding))
                    print(f"{'gain   ' if gain else 'comment'} {tool}: {finding}", flush=True)
    print("| Tool | Comments called a win | called a loss | Gains missed | Median width | Median time |")
    print("|---" * 6 + "|")
    for tool, rows in sorted(found.items()):
        comments, gains = ([one.outcome for gain, one in rows if gain is wanted] for wanted in (False, True))
        cells = (
            *(f"{comments.count(outcome)} of {len(comments)}" for outcome in ("better", "worse")),
            f"{len(gains) - gains.count('better')} of {len(gains)}",
            f"{median(one.width for _, one in rows):.1%}",
            f"{median(one.seconds for _, one in rows):.0f} s",
        )
        print(f"| {tool} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
