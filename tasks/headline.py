from prefect_evo.core.search.epochs import record_headline
from prefect_evo.core.search.run import LiveRun
from prefect_evo.tasks.step import step


@step("headline", "compare the best with the baseline", leases=True)
def compare_best(run: LiveRun) -> None:
    """Measure the gain that is reported, on runs that played no part in choosing the best."""
    record_headline(run)
