"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

import isodate
from workload import inputs


def run(events):
    total = 0
    for start, length, day in events:
        duration = isodate.parse_duration(length)
        end = isodate.parse_datetime(start) + duration
        total += len(isodate.datetime_isoformat(end)) + len(isodate.duration_isoformat(duration))
        total += len(isodate.date_isoformat(isodate.parse_date(day)))
    return total


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
