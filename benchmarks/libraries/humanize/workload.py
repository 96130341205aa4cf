"""Six thousand counts, from single digits to trillions."""

import random


def inputs(seed):
    rng = random.Random(seed)
    return [rng.randrange(10 ** rng.randint(1, 13)) for _ in range(6000)]
