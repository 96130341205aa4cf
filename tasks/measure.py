from prefect_evo.blocks.backends.base import Backend
from prefect_evo.core.measure.trial import Evidence, Job
from prefect_evo.tasks.benchmark import benchmark
from prefect_evo.tasks.gate import gate
from prefect_evo.tasks.hold_out import hold_out
from prefect_evo.tasks.step import step


@step("measure", "measure {job.candidate.id}")
def measure(job: Job, backend: Backend) -> Evidence:
    """The measuring half. It takes values and returns values, and never opens the store."""
    with backend.trial(job) as trial:
        evidence = trial.evidence
        gate(trial, "before")
        if not evidence.failure:
            benchmark(trial)
        if not evidence.failure and any(one.phase == "after" for one in job.gates):
            gate(trial, "after")
        if evidence.better and job.site.config.holdout:
            hold_out(trial)
    return evidence
