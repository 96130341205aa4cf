"""The gain that we report: best against baseline, on runs that played no part in choosing the best."""

from statistics import fmean

from prefect_evo.core.machines.base import Machine
from prefect_evo.core.measure import statistics
from prefect_evo.core.measure.job import Evidence, Job
from prefect_evo.core.measure.trial import Trial
from prefect_evo.core.store.records import Headline

PAIRS = 10


def take_headline(job: Job, machine: Machine) -> tuple[Headline | None, Evidence]:
    """`job` has the best experiment as its candidate and the baseline as its parent."""
    trial, headline = Trial(job, machine), None
    with trial.step():
        headline = measure_headline(trial)
    return headline, trial.evidence


def measure_headline(trial: Trial) -> Headline:
    ruler, sign = trial.evidence.calibration.benchmark, trial.config.sign
    best, baseline = trial.job.candidate.score, trial.job.parent.score
    assert best is not None and baseline is not None
    if trial.config.noise == "deterministic":
        return Headline(trial.id, baseline, best, sign * (best - baseline), None, None, pairs=0)
    if not ruler.noisy:
        once = trial.run_pairs("headline", ruler, 1)
        runs = [(sign * once.candidate[0], best), (sign * once.parent[0], baseline)]
        if trial.evidence.calibration.roaming and not all(statistics.same(*run) for run in runs):
            again = trial.run_pairs("headline", ruler, 1)  # This machine may just score differently.
            best, baseline = sign * again.candidate[0], sign * again.parent[0]
            runs = [(runs[0][0], best), (runs[1][0], baseline)]
        if all(statistics.same(*run) for run in runs):
            return Headline(trial.id, baseline, best, once.gains[0], None, None, pairs=1)
        ruler.noisy, ruler.spread = True, max(map(statistics.spread_of, runs))
    comparison = trial.run_pairs("headline", ruler, PAIRS)
    low, high = statistics.interval(comparison.gains) or (None, None)
    scores = sign * fmean(comparison.parent), sign * fmean(comparison.candidate)
    return Headline(trial.id, *scores, fmean(comparison.gains), low, high, len(comparison.gains))
