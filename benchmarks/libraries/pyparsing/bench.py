"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

import pyparsing as pp
from workload import inputs


def run(texts):
    name = pp.Word(pp.alphas)
    number = pp.Combine(pp.Word(pp.nums) + "." + pp.Word(pp.nums))
    values = pp.Group(
        pp.Suppress("(") + pp.DelimitedList(number | pp.QuotedString('"') | name) + pp.Suppress(")")
    )
    records = pp.OneOrMore(pp.Group(name("key") + pp.Suppress("=") + values("values") + pp.Suppress(";")))
    return sum(len(records.parse_string(text, parse_all=True).as_list()) for text in texts)


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
