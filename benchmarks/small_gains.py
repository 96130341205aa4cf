"""True 2% gains and comment-only edits of a real library, through the verdict.

python benchmarks/small_gains.py [--gains 20] [--comments 100] [--busy LOOPS] [FLAG OF pevo init...]
"""

import argparse
import random
import time
from collections import Counter
from statistics import median

import planted
from workbench import pevo, scratch_repo

from prefect_evo.api import evaluation_request, load_study
from prefect_evo.execution.executor import LocalExecutor
from prefect_evo.process.supervisor import supervised
from prefect_evo.study.store import Study


def main() -> None:
    parser = argparse.ArgumentParser()
    for name, default in (("--gains", 20), ("--comments", 100), ("--busy", 0)):
        parser.add_argument(name, type=int, default=default)
    options, flags = parser.parse_known_args()
    edits = [True] * options.gains + [False] * options.comments
    random.Random(0).shuffle(edits)
    found = {True: [], False: []}
    with scratch_repo(planted.files()), planted.busy_loops(options.busy), supervised():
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
            found[gain].append((evaluation.outcome.value, seconds, estimate["pairs"], estimate["gain"]))
            print(f"{'gain   ' if gain else 'comment'} {seconds:4.0f} s  {evaluation.reason}", flush=True)
    print("| Edits | Outcomes | Median time | Longest | Median pairs | Median estimate |")
    print("|---" * 6 + "|")
    for gain, rows in ((gain, rows) for gain, rows in found.items() if rows):
        outcomes, seconds, pairs, gains = zip(*rows, strict=True)
        counts = ", ".join(f"{number} {outcome}" for outcome, number in Counter(outcomes).most_common())
        figures = f"{median(seconds):.0f} s | {max(seconds):.0f} s | {median(pairs):g} | {median(gains):.1%}"
        print(f"| {'2% gains' if gain else 'comments'} | {counts} | {figures} |")


if __name__ == "__main__":
    main()
