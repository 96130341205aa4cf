"""Storing an experiment's evidence, and saying what it comes to."""

from prefect_evo.core.errors import Rejection
from prefect_evo.core.measure.job import Evidence
from prefect_evo.core.models.question import Adviser
from prefect_evo.core.models.verifier import verify
from prefect_evo.core.progress import progress
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment, Status


def give_verdict(
    run: LiveRun,
    experiment: Experiment,
    evidence: Evidence,
    verifier: Adviser | None,
    *,
    repair: bool = False,
) -> Experiment:
    """With `repair`, one that has earned a second attempt stays running."""
    run.record(evidence)
    if evidence.better and verifier:
        try:
            evidence.caveats += verify(verifier, run, experiment, evidence.reason)
        except Rejection as rejection:
            evidence.failure, evidence.standing = rejection, None
    failure = evidence.failure
    if not failure:
        status = Status.KEPT if evidence.better else Status.DISCARDED
        return run.conclude(experiment, status, evidence.reason, detail="", **evidence.figures())
    if repair and failure.repairable and experiment.attempt == 1 and not run.rules.budget_spent():
        progress.info(f"{experiment.id}  gets one repair: {failure}")
        return run.study.update(
            experiment, attempt=2, tree=None, reason=failure.reason, detail=failure.detail
        )
    return run.fail(experiment, failure, **evidence.figures())
