"""Four generated tasks, and the model's accuracy on each."""

import json
import math
import random
import statistics
from collections.abc import Callable

from model import predict

RULES: dict[str, Callable[[float, float], int]] = {
    "line": lambda x, y: x + y > 0,
    "ring": lambda x, y: math.hypot(x, y) < 0.8,
    "checks": lambda x, y: (math.floor(2 * x) + math.floor(2 * y)) % 2,
    "wave": lambda x, y: y > 0.6 * math.sin(4 * x),
}
STRETCH = {"line": 1, "ring": 30, "checks": 1, "wave": 8}
WRONG_LABELS = 0.15


def accuracy(task: str, rng: random.Random) -> float:
    places = [(rng.uniform(-1, 1), rng.uniform(-1, 1)) for _ in range(350)]
    truth = [int(RULES[task](x, y)) for x, y in places]
    points = [[STRETCH[task] * x, y] for x, y in places]
    labels = [label ^ (rng.random() < WRONG_LABELS) for label in truth[:200]]
    guesses = predict(points[:200], labels, points[200:])
    return statistics.fmean(guess == right for guess, right in zip(guesses, truth[200:], strict=True))


def grade(seed: int) -> None:
    tasks = {task: accuracy(task, random.Random(f"{task} {seed}")) for task in RULES}
    print(json.dumps({"score": statistics.fmean(tasks.values()), "tasks": tasks}))
