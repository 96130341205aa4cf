"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

import humanize
from workload import inputs


def run(numbers):
    formats = [humanize.intcomma, humanize.intword, humanize.ordinal, humanize.apnumber, humanize.scientific]
    return sum(len(function(number)) for number in numbers for function in formats)


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
