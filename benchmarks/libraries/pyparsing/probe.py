"""Print what pyparsing does with inputs made from $PEVO_SEED, one line each."""

import os
import random

import pyparsing as pp

rng = random.Random(int(os.environ.get("PEVO_SEED", "0")))


def show(function, *args, **options):
    try:
        result = function(*args, **options)
    except Exception as error:  # noqa: BLE001
        result = type(error).__name__
    print(function.__name__, ascii(args), ascii(options), "->", ascii(result))


name = pp.Word(pp.alphas, pp.alphanums + "_")
value = pp.Forward()
items = pp.Group(pp.Suppress("(") + pp.Opt(pp.DelimitedList(value)) + pp.Suppress(")"))
value <<= (
    pp.common.number | pp.QuotedString('"', esc_char="\\") | pp.Combine(name + "." + name) | name | items
)
records = pp.ZeroOrMore(pp.Group(name("key") + pp.Suppress("=") + value("value") + pp.Suppress(";")))


def parse(text):
    result = records.parse_string(text, parse_all=True)
    return result.as_list(), [record.as_dict() for record in result]


ATOMS = ["a", "b_1", "a.b", "1", "-2.5", "1e3", '""', r'"a\"b"', '"é"', "()", "(1, (x))", "(", '"open', "é"]
show(parse, "")
for _ in range(300):
    atoms = rng.choices([*ATOMS, str(rng.randrange(9999))], k=rng.randint(1, 3))
    show(parse, rng.choice(["k = ({});", "k=({}) ;\n\tj = 1;", "k = {};", "k = {}"]).format(", ".join(atoms)))
