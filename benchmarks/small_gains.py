"""True small gains and comment-only edits of a real library, through the verdict.

python benchmarks/small_gains.py [--percent 2] [--gains 20] [--comments 100] [--busy LOOPS] [--processes 1]
                                 [FLAG OF pevo init...]

`--pairing unpinned` measures as a Mac does. Each process has a repository and a baseline of its own, and they
do not wait for each other, so each is load for the rest.
"""

import argparse
import itertools
import random
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import NamedTuple

import planted
from workbench import pevo, scratch_repo

from prefect_evo.api import evaluation_request, load_study
from prefect_evo.execution.executor import LocalExecutor
from prefect_evo.outcome import Outcome
from prefect_evo.process.supervisor import supervised
from prefect_evo.study.store import Study

SOON_SECONDS = 120


class Verdict(NamedTuple):
    is_gain: bool
    outcome: Outcome
    seconds: float
    pairs: int
    estimate: float


def judge(edits: list[bool], percent: float, flags: list[str]) -> list[Verdict]:
    verdicts = []
    with scratch_repo(planted.files(percent)), supervised():
        pevo("init", "--benchmark", f"{planted.PYTHON} bench.py", "--metric", "time", "--goal", "min", *flags)
        pevo("new")
        summary, spec = pevo("status"), load_study(".")
        print(f"A run times {summary['baseline']['score']:.2f} s. {summary['noise']['pairing']}", flush=True)
        with Study(spec.repo, spec.config.name) as study:
            baseline = study.best()
        for number, gain in enumerate(edits):
            request = evaluation_request(spec, planted.commit_edit(number, gain=gain), baseline)
            started = time.monotonic()
            evaluation = LocalExecutor().evaluate(request)
            seconds, estimate = time.monotonic() - started, evaluation.figures()["estimate"]
            verdicts.append(Verdict(gain, evaluation.outcome, seconds, estimate["pairs"], estimate["gain"]))
            print(f"{'gain   ' if gain else 'comment'} {seconds:4.0f} s  {evaluation.reason}", flush=True)
    return verdicts


def row(title: str, verdicts: list[Verdict]) -> str:
    _, outcomes, seconds, pairs, estimates = zip(*verdicts, strict=True)
    counts = ", ".join(f"{number} {outcome.value}" for outcome, number in Counter(outcomes).most_common())
    soon = sum(one.outcome is Outcome.BETTER and one.seconds <= SOON_SECONDS for one in verdicts)
    times = f"{median(seconds):.0f} s | {max(seconds):.0f} s"
    return f"| {title} | {counts} | {soon} | {times} | {median(pairs):g} | {median(estimates):.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--percent", type=float, default=2)
    for name, default in (("--gains", 20), ("--comments", 100), ("--busy", 0), ("--processes", 1)):
        parser.add_argument(name, type=int, default=default)
    options, flags = parser.parse_known_args()
    edits = [True] * options.gains + [False] * options.comments
    shares = [edits[start :: options.processes] for start in range(options.processes)]
    for number, share in enumerate(shares):
        random.Random(number).shuffle(share)
    with planted.busy_loops(options.busy), ProcessPoolExecutor(options.processes) as pool:
        judged = pool.map(judge, shares, itertools.repeat(options.percent), itertools.repeat(flags))
        verdicts = list(itertools.chain.from_iterable(judged))
    print(
        "| Edits | Outcomes | Kept in two minutes | Median time | Longest | Median pairs | Median estimate |"
    )
    print("|---" * 7 + "|")
    for title, is_gain in ((f"{options.percent:g}% gains", True), ("comments", False)):
        if own := [one for one in verdicts if one.is_gain == is_gain]:
            print(row(title, own))


if __name__ == "__main__":
    main()
