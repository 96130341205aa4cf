"""Print what wcwidth does with inputs made from $PEVO_SEED, one line each."""

# Single characters come from ranges whose widths are the same in 0.3.0.

import os
import random

import wcwidth

rng = random.Random(int(os.environ.get("PEVO_SEED", "0")))


def show(function, *args, **options):
    try:
        result = function(*args, **options)
    except Exception as error:  # noqa: BLE001
        result = type(error).__name__
    print(function.__name__, ascii(args), ascii(options), "->", ascii(result))


PIECES = [
    "a",
    "word",
    " ",
    "~",
    "é",
    "e\u0301",
    "日本",
    "한글",
    "ｱ",
    "😀",
    "\u2764\ufe0f",
    "👩\u200d💻",
    "\u200b",
]
for edge in ["", "\0", "\t", "a\nb", "\x1b[0m", "\x7f", "\u200d", "\ufe0f"]:
    show(wcwidth.wcswidth, edge)
for _ in range(120):
    text = "".join(rng.choices(PIECES, k=rng.randint(1, 6)))
    show(wcwidth.wcswidth, text)
    show(wcwidth.wcswidth, text, rng.randint(0, len(text)))
    show(wcwidth.wcswidth, text, unicode_version=rng.choice(["5.0.0", "8.0.0", "9.0.0", "latest"]))
    show(wcwidth.wcwidth, chr(rng.choice([rng.randrange(0xA0), rng.randrange(0x3041, 0x9FFF)])))
