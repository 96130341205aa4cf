"""26 circles in the unit square. None may overlap, and the sum of their radii is the score."""


def circles() -> list[tuple[float, float, float]]:
    """Each as x, y and its radius."""
    return [((1 + 2 * (at % 6)) / 12, (1 + 2 * (at // 6)) / 12, 0.0833) for at in range(26)]
