"""The exact checker, with no slack. The program runs in another process, which hands over only numbers."""

import itertools
import json
import subprocess
import sys
from fractions import Fraction

COUNT, SECONDS = 26, 120
ASK = """import json, runpy, sys
found = runpy.run_path(sys.argv[1])["circles"]()
print("\\n" + json.dumps([[float(number) for number in circle] for circle in found]))"""


def sum_of_radii(numbers: list[list[float]]) -> float:
    circles = [[Fraction(number) for number in circle] for circle in numbers]
    if len(circles) != COUNT:
        raise ValueError(f"There are {len(circles)} circles, not {COUNT}.")
    for at, (x, y, radius) in enumerate(circles):
        if not 0 <= radius <= min(x, y, 1 - x, 1 - y):
            raise ValueError(f"Circle {at} is not inside the square.")
    for (first, (x, y, r)), (second, (u, v, s)) in itertools.combinations(enumerate(circles), 2):
        if (x - u) ** 2 + (y - v) ** 2 < (r + s) ** 2:
            raise ValueError(
                f"Circles {first} and {second} overlap. Even rounding counts, so leave a margin."
            )
    return float(sum(radius for _, _, radius in circles))


def evaluate(program_path: str) -> dict[str, float]:
    """In the form that OpenEvolve calls, so that both tools have one judge."""
    said = subprocess.check_output([sys.executable, "-c", ASK, program_path], text=True, timeout=SECONDS)
    return {"combined_score": sum_of_radii(json.loads(said.splitlines()[-1]))}


if __name__ == "__main__":
    print(evaluate("packing.py")["combined_score"])
