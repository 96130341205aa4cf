"""Secrets and messages, for two P-256 keys and signatures."""

import random


def inputs(seed):
    rng = random.Random(seed)
    return [(rng.getrandbits(255) + 1, rng.randbytes(200)) for _ in range(2)]
