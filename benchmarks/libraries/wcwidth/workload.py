"""Lines for a terminal: most are ASCII, and the rest mix in CJK."""

import random


def inputs(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(500)]
    characters = [chr(code) for code in rng.sample(range(0x4E00, 0x9FA0), 700) + list(range(0x3041, 0x3094))]
    lines = []
    for _ in range(16000):
        if rng.random() < 0.6:
            lines.append(" ".join(rng.choices(words, k=rng.randint(4, 12))))
        else:
            lines.append(rng.choice(words) + " " + "".join(rng.choices(characters, k=rng.randint(15, 50))))
    return lines
