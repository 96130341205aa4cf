from dataclasses import replace

from prefect_evo.blocks.backends.base import Backend
from prefect_evo.core.search.epochs import start_epoch
from prefect_evo.core.search.run import LiveRun
from prefect_evo.tasks.step import step


@step("baseline", "measure the baseline", leases=True)
def measure_baseline(run: LiveRun, backend: Backend) -> None:
    """Gate, calibrate and check the base commit, and start an epoch on it."""
    with backend.lease(run.plan.site, "measure") as workspace:
        start_epoch(run.study, run.plan, workspace, run.number)
    run.plan = replace(run.plan, site=workspace.site)  # The check may have learnt what set-up builds.
