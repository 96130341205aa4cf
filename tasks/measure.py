"""The measuring half, with a task run for each stage."""

from functools import partial

from prefect_evo.core.machines.base import Machine, Machines
from prefect_evo.core.measure.job import Evidence, Job
from prefect_evo.core.measure.trial import Trial
from prefect_evo.tasks.benchmark import benchmark
from prefect_evo.tasks.gate import gate
from prefect_evo.tasks.hold_out import hold_out


def measure(job: Job, machines: Machines) -> Evidence:
    """It takes values and returns values, and never opens the store."""
    return machines.run(job.errand, partial(_in_stages, job))


def _in_stages(job: Job, machine: Machine) -> Evidence:
    trial = Trial(job, machine)
    for stage in trial.stages():
        if stage == "benchmark":
            benchmark(trial)
        elif stage == "holdout":
            hold_out(trial)
        elif job.gates:
            gate(trial, stage)
        else:  # Only the workspace is made ready, which is not worth a task run.
            trial.take(stage)
    return trial.evidence
