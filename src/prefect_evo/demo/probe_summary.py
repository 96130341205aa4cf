"""Prints the summaries of untidy lines that are made from a seed. Old and new code must print the same."""

import os
import random

from summary import summarize

rng = random.Random(os.environ["PEVO_SEED"])
for _ in range(20):
    names, values = ("north", "North", " south"), ("", " ", f"{rng.uniform(-9, 30):.1f}", "7")
    print(summarize([f"{rng.choice(names)},{rng.choice(values)}" for _ in range(9)]))
