"""The time that isolation adds to a command, with your own home and caches.

python benchmarks/isolation.py [RUNS]
"""

import sys
import time
from dataclasses import replace
from statistics import median

from workbench import pevo, scratch_repo

from prefect_evo.api import load_study
from prefect_evo.process.confine import can_confine
from prefect_evo.process.supervisor import supervised
from prefect_evo.workspace.isolation import way_here
from prefect_evo.workspace.local import Workspace, lease_slot


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    with scratch_repo({"score": "1"}) as out, supervised():
        pevo("init", "--benchmark", "cat score", "--goal", "max")
        spec = load_study(".")
        cases = {
            "none": (False, False),
            way_here(): ("auto", False),
            f"{way_here()}, watched": ("auto", True),
        }
        if can_confine():
            cases["confine = true"] = (True, False)
        times: dict[str, list[float]] = {name: [] for name in cases}
        # A stand-in home is furnished again whenever the way changes, so bubblewrap has its own.
        with lease_slot(spec, "measure") as slot, lease_slot(spec, "measure") as strict:
            slot.materialize(spec.repo.head(), out)
            strict.materialize(spec.repo.head(), out)
            for _ in range(runs):
                for name, (confine, watched) in cases.items():
                    config = spec.config.model_copy(update={"confine": confine})
                    folder = strict.folder if confine is True else slot.folder
                    workspace = Workspace(replace(spec, config=config), folder)
                    started = time.perf_counter()
                    finished = workspace.run("true", out / "log", watched=watched)
                    times[name].append(1000 * (time.perf_counter() - started))
                    assert not finished.problem, finished.output
    for name, taken in times.items():
        print(f"{name}: {median(taken):.1f} ms, which adds {median(taken) - median(times['none']):.1f} ms")


if __name__ == "__main__":
    main()
