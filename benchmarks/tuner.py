"""The tuner against Optuna's default sampler, from the same start and with as many trials."""

import math
import random
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

import optuna
from workbench import scratch_repo

from prefect_evo.coding_agents.markers import find_constants
from prefect_evo.coding_agents.sampling import _distribution, suggest
from prefect_evo.objective import Objective
from prefect_evo.outcome import Status
from prefect_evo.repo.project import find_repo
from prefect_evo.study.records import Epoch, Experiment
from prefect_evo.study.store import Study

TRIALS = 30
PROBLEMS: dict[str, tuple[str, Callable[..., float]]] = {
    "a bowl in four dimensions": (
        "".join(f"{name} = 4.0  # pevo-tune: -5.0..5.0\n" for name in "abcd"),
        lambda *point: sum((one - 1) ** 2 for one in point),
    ),
    "Rosenbrock's valley": (
        "x = -1.5  # pevo-tune: -2.0..2.0\ny = 0.0  # pevo-tune: -1.0..3.0\n",
        lambda x, y: (1 - x) ** 2 + 100 * (y - x * x) ** 2,
    ),
    "a rate, a size and a choice": (
        "rate = 0.1  # pevo-tune: 1e-5..1.0 log\nsize = 1  # pevo-tune: 1..64\n"
        "way = a  # pevo-tune: a | b | c\n",
        lambda rate, size, way: (math.log10(rate) + 3) ** 2 + abs(size - 40) / 16 + "cba".index(way),
    ),
}


def by_tuner(name: str, source: str, loss: Callable[..., float], seed: int) -> float:
    constants, rng = find_constants("file", source.encode()), random.Random(seed)
    start = {one.key: one.value for one in constants}
    best = baseline = Experiment("baseline", 0, 1, None, Status.KEPT, score=loss(*start.values()))
    with Study(find_repo(Path.cwd()), f"{name} {seed}") as study:
        study.add(Epoch(1, "", "baseline", "", {}, {"goal": "min"}, {}), baseline)
        for _ in range(TRIALS):
            past = [(baseline, start), *((one, one.constants) for one in study.tuned())]
            values = suggest(Objective("min"), constants, past, rng, random_starts=8)
            score = loss(*(values[key] for key in start))
            status = Status.KEPT if score < best.score else Status.DISCARDED
            tried = study.create(best, status=status, score=score, constants=values)
            best = tried if status is Status.KEPT else best
    return best.score


def by_optuna(source: str, loss: Callable[..., float], seed: int) -> float:
    constants = find_constants("file", source.encode())
    space = {one.key: _distribution(one.space) for one in constants}
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({one.key: one.value for one in constants})
    for _ in range(TRIALS + 1):
        trial = study.ask(space)
        study.tell(trial, loss(*(trial.params[key] for key in space)))
    return study.best_value


def main(seeds: int) -> None:
    print("| Median loss | the tuner | Optuna | Seeds on which the tuner did better |\n|---|---|---|---|")
    with scratch_repo({"file": ""}):
        for name, problem in PROBLEMS.items():
            pairs = [(by_tuner(name, *problem, seed), by_optuna(*problem, seed)) for seed in range(seeds)]
            ours, theirs = map(median, zip(*pairs, strict=True))
            print(f"| {name} | {ours:.2f} | {theirs:.2f} | {sum(a < b for a, b in pairs)} of {seeds} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
