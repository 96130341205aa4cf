"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

import cachetools
from workload import inputs


def run(keys):
    total = 0
    for cache in cachetools.LFUCache(2000), cachetools.RRCache(2000):
        for key in keys:
            cache[key] = len(key)
        total += len(cache) + cache[keys[-1]]
    return total


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
