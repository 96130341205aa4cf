"""Keys for 4,000 inserts, which the benchmark makes into each of two caches of 2,000."""

import random


def inputs(seed):
    rng = random.Random(seed)
    return [f"user:{rng.randrange(100_000)}" for _ in range(4000)]
