"""Times asv's benchmarks by name, with asv's own runner, and prints them in Bencher's format.

`asv run` imports the whole suite twice and starts a process for each parameter, which can take minutes.
Usage: python -c "$PEVO_ASV" FOLDER NAME...
"""

import itertools
import json
import os
import sys

from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import get_benchmark_from_name

FEW_REPEATS = {"repeat": (1, 3, 0.5), "warmup_time": 0, "sample_time": 0.01}


def run(folder: str, name: str) -> None:
    benchmark = get_benchmark_from_name(folder, name, extra_params=FEW_REPEATS)
    benchmark.set_cache(benchmark.do_setup_cache())
    for index, parameters in enumerate(itertools.product(*benchmark.params)):
        benchmark.set_param_idx(index)
        if benchmark.do_setup():  # The benchmark skips these parameters.
            continue
        try:
            seconds = min(benchmark.do_run()["samples"])
        except SkipNotImplemented:
            continue
        finally:
            benchmark.do_teardown()
        label = f"{name}({', '.join(parameters)})" if parameters else name
        print("\n" + json.dumps({label: {"latency": {"value": seconds * 1e9}}}), flush=True)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        run(os.path.abspath(sys.argv[1]), name)  # noqa: PTH100 - it must be text.
