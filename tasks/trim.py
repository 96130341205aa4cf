from functools import partial

from prefect_evo.core.progress import progress
from prefect_evo.core.ship.dock import Dock
from prefect_evo.core.ship.trimming import try_without
from prefect_evo.core.store.records import Experiment
from prefect_evo.tasks.step import step


@step("trim", "try without {lacking}", leases=True)
def does_as_well(dock: Dock, whole: Experiment, tree: str, lacking: str) -> bool:
    """Whether the win passes, and scores no worse, with a piece left out."""
    job = dock.job(f"Without {lacking}", tree, whole)
    gain = abs((whole.standing or 0) - (dock.branch.standing or 0))
    needless = dock.machines.run(job.errand, partial(try_without, job, gain))
    progress.info(f"{lacking} {'is not needed' if needless else 'stays'}.")
    return needless
