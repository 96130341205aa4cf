"""Print what humanize does with inputs made from $PEVO_SEED, one line each."""

# Left out, since 4.16.0 changed them: `fractional`, `metric` and `naturalsize`.

import os
import random

import humanize

rng = random.Random(int(os.environ.get("PEVO_SEED", "0")))


def show(function, *args, **options):
    try:
        result = function(*args, **options)
    except Exception as error:  # noqa: BLE001
        result = type(error).__name__
    print(function.__name__, ascii(args), ascii(options), "->", ascii(result))


EDGES = [
    0,
    1,
    -1,
    11,
    112,
    999,
    1000,
    999_999,
    10**100,
    0.5,
    "12",
    "1,234",
    "x",
    "",
    None,
    float("nan"),
    float("inf"),
]
numbers = [rng.randrange(10 ** rng.randint(1, 15)) * rng.choice([1, 1, -1]) for _ in range(30)]
numbers += [round(rng.uniform(-1e6, 1e6), 3) for _ in range(10)]
for number in EDGES + numbers:
    for function in (
        humanize.intcomma,
        humanize.intword,
        humanize.ordinal,
        humanize.apnumber,
        humanize.scientific,
    ):
        show(function, number)
    show(humanize.intcomma, number, ndigits=rng.randrange(4))
    show(humanize.intword, number, format="%.2f")
    show(humanize.scientific, number, precision=rng.randrange(5))
    show(humanize.ordinal, number, gender="female")
