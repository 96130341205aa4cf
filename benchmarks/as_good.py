"""How often another version of a win is proven as good: python benchmarks/as_good.py [TRIALS]

Each cell has the share that passes with the same code, and with a true loss of just the margin.
"""

import itertools
import math
import random
import sys

from simulated import Printed, Run, SimulatedStudy

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.pipeline import AS_GOOD
from prefect_evo.evaluation.plan import loss_margin
from prefect_evo.evaluation.values import Revision

NOISES, GAINS, SECONDS = (0.01, 0.02, 0.03), (0.05, 0.1, 0.5), (1, 10)


def passing_share(noise: float, gain: float, seconds: float, margins: float, trials: int) -> float:
    """`noise` is that of a pair. The other version truly loses so many `margins`."""
    rng = random.Random(repr((noise, gain, seconds, margins)))
    config = StudyConfig(benchmark="python bench.py", goal="min", pairing="in-turn")
    score, passed = 100 * (1 - gain), 0

    def timing(run: Run) -> Printed:
        return Printed(run.code["SCORE"] * rng.lognormvariate(0, noise / math.sqrt(2)))

    for _ in range(trials):
        study = SimulatedStudy(timing, config, rng, code={"SCORE": 100}, unit="ms", seconds=seconds)
        start = study.baseline.normalized_score or 0
        shown = start * (1 - gain)
        win = Revision(id="win", commit=study.commit({"SCORE": score}), score=shown, normalized_score=shown)
        margin = loss_margin(config, study.calibration.benchmark, shown, start - shown)
        passed += study.versus(win, AS_GOOD, SCORE=score * (1 + margins * margin)).verdict.passed
    return passed / trials


def main() -> None:
    trials = int(sys.argv[1]) if sys.argv[1:] else 500
    print(f"| Noise of a pair | A run | {' | '.join(f'A gain of {gain:.0%}' for gain in GAINS)} |")
    print(f"{'|---' * (len(GAINS) + 2)}|")
    for noise, seconds in itertools.product(NOISES, SECONDS):
        cells = []
        for gain in GAINS:
            same, worse = (passing_share(noise, gain, seconds, margins, trials) for margins in (0, 1))
            cells.append(f"{same:.0%} / {worse:.1%}")
        print(f"| {noise:.0%} | {seconds} s | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
