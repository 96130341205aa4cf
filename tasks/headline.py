from prefect_evo.blocks.backends.base import Backend
from prefect_evo.core.measure.headline import measure_headline
from prefect_evo.core.progress import progress
from prefect_evo.core.search.run import LiveRun
from prefect_evo.tasks.step import step


@step("headline", "compare the best with the baseline", leases=True)
def compare_best(run: LiveRun, backend: Backend) -> None:
    """Measure the gain that is reported, once for each best experiment."""
    study = run.study
    best = study.best()
    if not best.parent or study.headline(best):
        return
    progress.info(f"Comparing {best.id} with the baseline.")
    job = run.job(best, study.get(study.epoch().baseline))
    with backend.trial(job) as trial, trial.step():
        study.db.add(measure_headline(trial))
    run.record(trial.evidence)
    if failure := trial.evidence.failure:
        progress.warning(f"The comparison failed, and the next run will try it again: {failure}")
