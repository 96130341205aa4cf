"""Events from a calendar's feed: a start, a length and a due date, in the forms of ISO 8601."""

import random


def inputs(seed):
    rng = random.Random(seed)

    def day():
        return f"{rng.randint(1995, 2035)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"

    def start():
        clock = f"{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}"
        if rng.random() < 0.15:
            return f"{day().replace('-', '')}T{clock.replace(':', '')}Z"
        fraction = rng.choice(["", "", f".{rng.randrange(1000):03}"])
        return f"{day()}T{clock}{fraction}{rng.choice(['Z', 'Z', '+01:00', '-08:00', '+05:30', ''])}"

    def length():
        few, many = rng.randint(1, 11), rng.randint(1, 59)
        return rng.choice(
            [f"PT{many}M", f"PT{few}H{many}M", f"PT{many}.5S", f"P{many}DT{few}H", f"P{few}W", f"P1Y{few}M"]
        )

    def due():
        week = f"{rng.randint(1995, 2035)}-W{rng.randint(1, 52):02}-{rng.randint(1, 7)}"
        return week if rng.random() < 0.1 else day()

    return [(start(), length(), due()) for _ in range(6000)]
