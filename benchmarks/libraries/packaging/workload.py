"""Versions, specifiers and requirements, as a resolver sees them."""

import random


def inputs(seed):
    rng = random.Random(seed)

    def release():
        return f"{rng.randrange(30)}.{rng.randrange(40)}.{rng.randrange(20)}"

    versions = [release() + rng.choice([""] * 12 + ["a1", "rc2", ".post1", ".dev3"]) for _ in range(2600)]
    specifiers = [
        f">={rng.randint(1, 5)}.{rng.randrange(9)},<{rng.randint(22, 28)},!={release()}" for _ in range(2)
    ]
    requirements = [
        f"package{rng.randrange(9999)}{rng.choice(['', '', '[cli]'])}>={release()}"
        + rng.choice(["", ",<40", '; python_version < "3.12"'])
        for _ in range(550)
    ]
    return versions, specifiers, requirements
