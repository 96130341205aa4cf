from dataclasses import replace

from prefect_evo.core.search.epochs import start_epoch
from prefect_evo.core.search.run import LiveRun
from prefect_evo.tasks.step import step


@step("baseline", "measure the baseline", leases=True)
def measure_baseline(run: LiveRun) -> None:
    """Gate, calibrate and check the base commit, and start an epoch on it."""
    start_epoch(run.study, run.plan, run.machines, run.number)
    # The check may have learnt what set-up builds.
    run.plan = replace(run.plan, site=replace(run.plan.site, built=run.calibration().built))
