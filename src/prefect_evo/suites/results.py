"""What a suite's studies came to, as `pevo suite --json` shows it. docs/extending.md lists the fields."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal

from prefect_evo.budget.cost import Cost
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.objective import Objective, same
from prefect_evo.outcome import Status
from prefect_evo.search.stopping import turns_in
from prefect_evo.stats.gains import deviation, interval, t_quantile
from prefect_evo.study.records import Epoch, Experiment, FinalComparison, UsageRecord
from prefect_evo.study.store import Study
from prefect_evo.suites.clones import Standing, open_study
from prefect_evo.suites.file import Entry, Suite

StudyState = Literal["waiting", "running", "unfinished", "failed", "finished"]


class StudiesFailed(PevoError):
    """The other studies of the suite have run."""


@dataclass(frozen=True)
class Point:
    """The best score by the time that a study had cost this much."""

    tokens: int | None
    dollars: float | None
    experiments: int
    score: float


@dataclass(frozen=True)
class StudyResult:
    study: str
    problem: str
    setting: str
    seed: int
    state: StudyState
    folder: str
    error: str | None = None
    baseline: float | None = None
    best: str | None = None
    score: float | None = None
    held: float | None = None
    """The score of a better win that waits for the owner, and so does not count."""
    tokens: int | None = None
    dollars: float | None = None
    experiments: int = 0
    seconds: float = 0
    curve: list[Point] = field(default_factory=list)


@dataclass(frozen=True)
class SettingResult:
    """The means of the studies that have finished."""

    setting: str
    runs: int
    failed: int
    score: float | None = None
    interval: tuple[float, float] | None = None
    gain: float | None = None
    """As a fraction of the baseline."""
    tokens: float | None = None
    dollars: float | None = None
    experiments: float | None = None


@dataclass(frozen=True)
class ProblemResult:
    problem: str
    settings: list[SettingResult]
    goal: str | None = None
    unit: str = ""
    baseline: float | None = None
    ahead: list[str] = field(default_factory=list)
    """The settings with the best mean, once two have finished."""
    proven: bool = False
    """Whether the seeds show one setting to be better than each of the others."""


@dataclass(frozen=True)
class Results:
    suite: str
    folder: str
    plot: str
    problems: list[ProblemResult]
    studies: list[StudyResult]


def results_of(suite: Suite) -> Results:
    problems, studies = [], []
    for name in suite.problems:
        read = [_read(suite, entry) for entry in suite.entries if entry.problem == name]
        own = [result for result, _ in read]
        problem = ProblemResult(name, [])
        if epoch := next((epoch for _, epoch in read if epoch), None):
            baseline = _mean([one.baseline for one in own if one.baseline is not None])
            if _may_drift(epoch):
                own = [on_scale(one, baseline) for one in own]
            problem = replace(problem, goal=epoch.objective.goal, unit=epoch.unit, baseline=baseline)
        problems.append(compared(problem, {one: _of_setting(own, one) for one in suite.settings}))
        studies += own
    return Results(suite.path.stem, str(suite.folder), str(suite.folder / "results.html"), problems, studies)


def _of_setting(studies: list[StudyResult], setting: str) -> list[StudyResult]:
    return [one for one in studies if one.setting == setting]


def _read(suite: Suite, entry: Entry) -> tuple[StudyResult, Epoch | None]:
    standing = Standing.of(entry)
    state: StudyState = "failed" if standing.error else "waiting"
    names = entry.name, entry.problem, entry.setting, entry.seed
    result = StudyResult(*names, state, str(entry.root), standing.error or None, seconds=standing.seconds)
    if not (standing.setting and entry.root.is_dir()):
        return result, None
    with open_study(entry) as study:
        if standing.finished_with == suite.settings[entry.setting].budget:
            state = "finished"
        elif not standing.error:
            state = "running" if study.is_running() else "unfinished"
        if not (epoch := study.latest_epoch()):
            return replace(result, state=state), None
        curve, best, leader = _curve(study), study.best(), study.best(extendable=True)
        return replace(
            result,
            state=state,
            baseline=curve[0].score,
            best=best.id,
            held=leader.normalized_score if leader.status is Status.HELD else None,
            curve=curve,
            **vars(curve[-1]),
        ), epoch


def _curve(study: Study) -> list[Point]:
    """From the baseline to the whole cost. The best has the score of its fresh runs, where it had some."""
    objective, best = study.epoch().objective, study.best()
    start = study.find("baseline").normalized_score or 0
    final = _final_score(study, best, start)
    charges = study.all(UsageRecord)
    last_charge = {one.experiment: place for place, one in enumerate(charges, 1)}
    ended = sorted(
        (one for one in study.experiments() if one.finished_at), key=lambda one: one.finished_at or ""
    )
    tokens, dollars = study.spent_in_all()
    has_tokens = bool(tokens or dollars == 0)  # An agent that says nothing, or only dollars, has no count.
    points, paid = [Point(0 if has_tokens else None, None if dollars is None else 0.0, 0, start)], 0
    for place, one in enumerate(ended, 1):
        paid = max(paid, last_charge.get(one.id, 0))
        if one.status is not Status.KEPT or one.epoch != best.epoch or one.normalized_score is None:
            continue
        score = min(one.normalized_score, final, key=objective.merit)  # No step was better than the whole.
        score = final if one.id == best.id else score
        if objective.gain(score, points[-1].score) > 0:
            cost = sum((Cost.of(charge.tokens, charge.dollars) for charge in charges[:paid]), Cost())
            so_far = cost.tokens if has_tokens else None, None if dollars is None else cost.known_dollars
            points.append(Point(*so_far, turns_in(ended[:place]), score))
    return [*points, Point(tokens if has_tokens else None, dollars, turns_in(ended), final)]


def _final_score(study: Study, best: Experiment, start: float) -> float:
    """The search's own figure for a noisy best is the luckiest of many, and the machine drifts."""
    epoch, fresh = study.epoch(), study.last(FinalComparison, experiment=best.id)
    if not (fresh and epoch.calibration["benchmark"]["noisy"]):
        return best.normalized_score or 0
    return _moved(fresh.score, fresh.baseline_score, start) if _may_drift(epoch) else fresh.score


def _may_drift(epoch: Epoch) -> bool:
    """An accuracy or an object scores what it scores, whatever luck its study's baseline had."""
    return Calibration.of(epoch).benchmark.may_drift(epoch.config)


def _moved(score: float, baseline: float, onto: float) -> float:
    """The score that gains as much over another baseline."""
    if baseline == onto:
        return score
    return score * onto / baseline if baseline > 0 and onto > 0 else score + onto - baseline


def on_scale(study: StudyResult, baseline: float | None) -> StudyResult:
    """Each study measured its baseline at another moment, so only their gains compare."""
    if baseline is None or (own := study.baseline) is None:
        return study
    curve = [replace(one, score=_moved(one.score, own, baseline)) for one in study.curve]
    held = None if study.held is None else _moved(study.held, own, baseline)
    return replace(study, score=curve[-1].score, held=held, curve=curve)


def compared(problem: ProblemResult, studies: dict[str, list[StudyResult]]) -> ProblemResult:
    objective, rows, scores = Objective(problem.goal or "max"), [], {}
    for setting, own in studies.items():
        done = [one for one in own if one.state == "finished" and one.score is not None]
        row = SettingResult(setting, len(done), sum(one.state == "failed" for one in own))
        if done:
            scores[setting] = [one.score or 0 for one in done]
            score, baseline = _mean(scores[setting]) or 0, problem.baseline
            row = replace(
                row,
                score=score,
                interval=interval(scores[setting]),
                gain=objective.gain(score, baseline) / abs(baseline) + 0.0 if baseline else None,
                tokens=_mean([one.tokens for one in done]),
                dollars=_mean([one.dollars for one in done]),
                experiments=_mean([one.experiments for one in done]),
            )
        rows.append(row)
    if len(scores) < 2:
        return replace(problem, settings=rows)
    top = max(map(fmean, scores.values()), key=objective.merit)
    ahead = [setting for setting, own in scores.items() if same(fmean(own), top)]
    others = [own for setting, own in scores.items() if setting != ahead[0]]
    proven = len(ahead) == 1 and all(_differ(scores[ahead[0]], other, len(scores)) for other in others)
    return replace(problem, settings=rows, ahead=ahead, proven=proven)


def _mean(values: Sequence[float | None]) -> float | None:
    """None if any is unknown. Equal values give that very value."""
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return None
    return known[0] if len(set(known)) == 1 else fmean(known)


def _differ(first: list[float], second: list[float], settings: int) -> bool:
    """Welch's test, at 5% for any of the settings to seem the best by chance.

    Two runs that agree say little about a search's spread, so each side needs three.
    """
    if min(len(first), len(second)) < 3:
        return False
    variances = [deviation(one) ** 2 / len(one) for one in (first, second)]
    if not (total := sum(variances)):
        return True
    parts = sum(
        (one / total) ** 2 / (len(runs) - 1) for one, runs in zip(variances, (first, second), strict=True)
    )
    needed = t_quantile(max(1, int(1 / parts)), 0.05 / settings) * math.sqrt(total)
    return abs(fmean(first) - fmean(second)) > needed
