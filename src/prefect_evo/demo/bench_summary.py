"""Prints how long it takes to sum up about a month of readings. How many days is left to chance."""

import os
import random
import time

from summary import summarize

DAY = [f"{name},{minute % 300 / 10}" for minute in range(1440) for name in ("north", "south", "east")]

days = random.Random(os.environ.get("PEVO_SEED")).randint(26, 34)
started = time.perf_counter()
for _ in range(days):
    summarize(DAY)
print(f"time: {1000 * (time.perf_counter() - started):.3f} ms")
