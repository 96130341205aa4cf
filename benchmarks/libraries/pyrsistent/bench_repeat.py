"""Time part of the workload as timeit does: the best of five passes over the same inputs."""

import sys
import timeit

from bench import run
from workload import inputs

data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
data = data[:400]
print(f"time: {min(timeit.repeat(lambda: run(data), number=1, repeat=5)):.6f} s")
