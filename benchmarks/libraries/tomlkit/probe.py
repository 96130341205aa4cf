"""Print what tomlkit does with inputs made from $PEVO_SEED, one line each."""

import os
import random

import tomlkit

rng = random.Random(int(os.environ.get("PEVO_SEED", "0")))


def show(function, *args, **options):
    try:
        result = function(*args, **options)
    except Exception as error:  # noqa: BLE001
        result = type(error).__name__
    print(function.__name__, ascii(args), ascii(options), "->", ascii(result))


def parse(text):
    document = tomlkit.parse(text)
    return document.unwrap(), tomlkit.dumps(document)


KEYS = ["name", "a-b", "x_1", "12", '"a b"', "'é'", "a.b", '""']
VALUES = [
    "true",
    "false",
    "1_000",
    "0xff",
    "-0.5e3",
    "inf",
    "1979-05-27",
    "07:32:00",
    '""',
    r'"a\tb\u00e9"',
    '"日本語"',
    r"'c:\dir'",
    '"""a\nb"""',
    "[]",
    "[1, 2,]",
    "{a = 1}",
    "01",
    '"open',
    "tru",
    r'"\q"',
    "[1 2]",
    "",
]
for _ in range(300):
    lines = []
    for _ in range(rng.randint(1, 3)):
        if rng.random() < 0.3:
            lines.append(rng.choice(["[t]", "[[p]]", "[u.v]", "# note", ""]))
        value = rng.choice([rng.choice(VALUES), str(rng.randint(-999, 999)), f'"v{rng.random()}"'])
        lines.append(f"{rng.choice(KEYS)} = {value}{rng.choice(['', '  # why'])}")
    show(parse, rng.choice(["\n", "\r\n"]).join(lines) + "\n")
