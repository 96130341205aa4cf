"""Nearest neighbours."""

import statistics
from collections import Counter

NEIGHBOURS = 1  # pevo-tune: 1..41

STANDARDIZE = False  # pevo-tune: False | True

POWER = 2.0  # pevo-tune: 0.5..4.0

Point = list[float]


def predict(points: list[Point], labels: list[int], unknown: list[Point]) -> list[int]:
    scales = [statistics.stdev(column) if STANDARDIZE else 1 for column in zip(*points, strict=True)]

    def distance(one: Point, other: Point) -> float:
        return sum(abs((a - b) / scale) ** POWER for a, b, scale in zip(one, other, scales, strict=True))

    def vote(query: Point) -> int:
        nearest = sorted(range(len(points)), key=lambda at: distance(points[at], query))[:NEIGHBOURS]
        return Counter(labels[at] for at in nearest).most_common(1)[0][0]

    return [vote(query) for query in unknown]
