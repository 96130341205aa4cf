"""Print what sqlparse does with inputs made from $PEVO_SEED, one line each."""

import os
import random

import sqlparse

rng = random.Random(int(os.environ.get("PEVO_SEED", "0")))


def show(function, *args, **options):
    try:
        result = function(*args, **options)
    except Exception as error:  # noqa: BLE001
        result = type(error).__name__
    print(function.__name__, ascii(args), ascii(options), "->", ascii(result))


def tree(token):
    if token.is_group:
        return type(token).__name__, [tree(child) for child in token.tokens if not child.is_whitespace]
    return str(token.ttype).removeprefix("Token."), token.value


def parse(text):
    return [tree(statement) for statement in sqlparse.parse(text)]


TERMS = [
    "a",
    "t.b",
    "größe",
    '"A b"',
    "`c`",
    "1",
    "-2.5e3",
    "0xFF",
    "'it''s;'",
    ":p",
    "%s",
    "f(x, 1)",
    "x::int",
    "(select 1)",
    "case when a then 1 end",
    "a /* c */",
    "'open",
    "NULL",
]
FORMS = [
    "select {}, {} from t",
    "SELECT {} FROM t WHERE b = {} order by 1;",
    "insert into t values ({}, {}); commit",
    "update t set a = {} -- note\nwhere {} > 0",
]
for edge in ["", ";", " \n", b"select 1", None]:
    show(parse, edge)
for _ in range(70):
    text = rng.choice(FORMS).format(*rng.choices(TERMS, k=2))
    show(parse, text)
    show(sqlparse.split, text)
    option = rng.choice(
        [{"reindent": True}, {"keyword_case": "upper"}, {"strip_comments": True}, {"keyword_case": "x"}]
    )
    show(sqlparse.format, text, **option)
