"""An epoch's baseline: nothing is stored until it has proved sound, and the best is compared with it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from prefect_evo.core.errors import MachineLost
from prefect_evo.core.machines.base import Errand, Machine, Machines, score_key
from prefect_evo.core.measure.baseline import measure_baseline
from prefect_evo.core.measure.bench import HOLDOUT, Ledger
from prefect_evo.core.measure.check import check_sensitivity, learn_what_is_built
from prefect_evo.core.measure.headline import take_headline
from prefect_evo.core.measure.job import Evidence
from prefect_evo.core.measure.trial import REFERENCE
from prefect_evo.core.progress import progress
from prefect_evo.core.scope.rules import Scope
from prefect_evo.core.search.plan import Plan
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Epoch, Experiment, Status, now
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import figure
from prefect_evo.core.workspace.files import emptied


def examine_base(plan: Plan, machines: Machines, name: str, logs: Path, *, quiet: bool = False) -> Evidence:
    """Measure and calibrate the base commit, then check that the benchmark measures the workspace."""
    progress.info(f"Measuring the baseline at {plan.base[:10]}.")
    evidence = machines.run(
        Errand(plan.site, (plan.base,), emptied(logs)), partial(_examine, plan.base, name)
    )
    evidence.calibration.roaming = machines.remote
    for warning in () if quiet else evidence.calibration.warnings:
        progress.warning(warning)
    return evidence


def _examine(base: str, name: str, machine: Machine) -> Evidence:
    config, workspace = machine.site.config, machine.lease()
    evidence = measure_baseline(workspace, base, Ledger(name, 1, machine.logs))
    ruler, scope = evidence.calibration.benchmark, Scope(machine.site.repo, base, config)
    noise = f"noisy: one run varies by about {ruler.spread:.3g}" if ruler.noisy else "deterministic"
    progress.info(f"The baseline scores {figure(evidence.score)}, read from {ruler.source}. It is {noise}.")
    for purpose, score in ((REFERENCE, evidence.score), (HOLDOUT, evidence.holdout)):
        if score is not None:
            machine.scores[score_key(purpose, base)] = score
    if config.setup:
        learn_what_is_built(workspace, base, scope, evidence)
    if config.check:
        progress.info("Checking that the benchmark and the gates notice broken code.")
        evidence.calibration.warnings = check_sensitivity(workspace, base, scope, evidence)
    else:
        evidence.calibration.warnings = ["It was not checked that the benchmark measures the workspace."]
    return evidence


def start_epoch(study: Study, plan: Plan, machines: Machines, run: int | None) -> None:
    assert plan.new_epoch
    last = study.latest_epoch()
    number = last.number + 1 if last else 1
    name = f"baseline-{number}" if last else "baseline"
    if last:
        progress.info(f"Epoch {number} starts, because {plan.new_epoch}. Earlier scores no longer compare.")
    evidence = examine_base(plan, machines, name, study.evidence_dir(name, 1))
    study.repo.pin(f"{study.name}/{name}", plan.base)
    config, calibration = plan.site.config.model_dump(), evidence.calibration.model_dump()
    baseline = Experiment(
        name,
        number=0,
        epoch=number,
        parent=None,
        status=Status.KEPT,
        hypothesis="The code as it was",
        reason=plan.new_epoch,
        commit=plan.base,
        tree=study.repo.tree_of(plan.base),
        run=run,
        finished_at=now(),
        **evidence.figures(),
    )
    epoch = Epoch(number, plan.base, name, plan.new_epoch, plan.fingerprint, config, calibration)
    study.db.add(epoch, baseline, *evidence.ledger.gates, *evidence.ledger.measurements)


def record_headline(run: LiveRun) -> None:
    """Measure the gain that is reported, once for each best experiment."""
    study = run.study
    best = study.best()
    if not best.parent or study.headline(best):
        return
    progress.info(f"Comparing {best.id} with the baseline.")
    job = run.job(best, study.get(study.epoch().baseline))
    try:
        headline, evidence = run.machines.run(replace(job.errand, name=""), partial(take_headline, job))
    except MachineLost as lost:
        progress.warning(f"The comparison failed, and the next run will try it again. {lost.cause}")
        return
    with study.db.transaction():
        if headline and not study.headline(best):  # A flow and a run by hand may both have measured it.
            study.db.add(headline)
    run.record(evidence)
    if evidence.failure:
        progress.warning(f"The comparison failed, and the next run will try it again: {evidence.failure}")
