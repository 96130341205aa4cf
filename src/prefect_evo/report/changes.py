"""What changed from one experiment to another: each case, each pair of runs, the metrics and the curve."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from prefect_evo.evaluation.purposes import CLOCK, CLOSING, INCOMPARABLE, REUSABLE, TOGETHER
from prefect_evo.findings import may_be_exploit
from prefect_evo.objective import Objective
from prefect_evo.report.format import score_format
from prefect_evo.report.sections import Cell, Section, change_cells, is_dust, number, signed_percent
from prefect_evo.stats.gains import Gains
from prefect_evo.study.records import Epoch, Experiment, FinalComparison, Measurement
from prefect_evo.study.store import Study
from prefect_evo.text import count, format_number, listing

_MOST_CASES, _MOST_CURVES = 500, 5
_NOISE = 0.34
"""Between means of noisy runs, a smaller share of the largest score is not called a change."""


class StoredPair(NamedTuple):
    before: Measurement
    after: Measurement


def cases_section(
    epoch: Epoch, old: Experiment, new: Experiment, pairs: Sequence[StoredPair] = ()
) -> Section | None:
    """Each case or task before and after, the largest change first. None if the benchmark has none."""
    if not new.tasks:
        return None
    names, units = [*(old.tasks | new.tasks)], epoch.units()["task_units"]
    is_noisy = epoch.calibration["benchmark"]["noisy"]
    as_share = all(old.tasks.values())  # Zero has no shares, and a column has one kind of figure.

    def row(name: str, is_coloured: bool, scale: float = 0) -> list[Cell]:
        before, after = old.tasks.get(name), new.tasks.get(name)
        goal = task_goal(epoch, name) if is_coloured else None
        return [Cell(name), *change_cells(before, after, units.get(name, ""), goal, scale, as_share=as_share)]

    title, headings = "Each case's change", ["Case", old.id, new.id, "Change"]
    if not _shape(epoch).get("scored"):
        title, headings = "Tasks fixed and broken", ["Task", old.id, new.id, "Change", "Result"]
        fixed, broken = task_changes(epoch, new, old)
        results = dict.fromkeys(fixed, "fixed") | dict.fromkeys(broken, "broken")
        scale = max(map(abs, [*old.tasks.values(), *new.tasks.values()]))
        rows = [[*row(name, name in results, scale), Cell(results.get(name, ""), "status")] for name in names]
        lines = [f"{new.id} {describe_task_changes(fixed, broken) or 'fixed no task and broke none'}."]
    elif is_noisy and pairs[1:]:
        rows = [_paired_row(epoch, name, old.tasks.get(name), pairs) for name in names]
        headings.append("95% interval")
        lines = [f"Each change is from {count(len(pairs), 'pair')} of runs, applied to {old.id}'s figure."]
    else:
        rows = [row(name, is_coloured=not is_noisy) for name in names]
        lines = ["These runs were not made in pairs, so a change may be noise."] if is_noisy else []
    rows.sort(key=lambda row: (not row[3].shade, -abs(row[3].value or 0)))
    if rows[_MOST_CASES:]:
        lines.append(f"These are the {_MOST_CASES} of {len(rows)} that changed most.")
    return Section(title, lines, headings, rows[:_MOST_CASES])


def metrics_section(epoch: Epoch, old: Experiment, new: Experiment) -> Section | None:
    """A noisy benchmark's get no colour, since no proof is stored for them."""
    units, goals = epoch.units()["metric_units"], epoch.objective.trade_offs(new.metrics)
    if epoch.calibration["benchmark"]["noisy"]:
        goals = {}
    rows, as_share = [], all(old.metrics.values())
    for name, value in new.metrics.items():
        before, unit = old.metrics.get(name), units.get(name, "")
        rows.append([Cell(name), *change_cells(before, value, unit, goals.get(name), as_share=as_share)])
    return Section("Other figures", [], ["Metric", old.id, new.id, "Change"], rows) if rows else None


def curves_section(study: Study, old: Experiment, new: Experiment) -> Section | None:
    """The learning curves of their latest runs. None if the benchmark reports no curve."""
    curves, lines = [], []
    for side, experiment in {"before": old, "after": new}.items() if old != new else [("after", new)]:
        runs = study.newest(Measurement, 50, subject=experiment.id)
        runs = [run for run in runs if run.curve and run.purpose not in INCOMPARABLE][:_MOST_CURVES]
        curves += [{"side": side, "name": experiment.id, "points": run.curve} for run in runs]
        if runs:
            step, value = runs[0].curve[-1]
            lines.append(f"The latest run of {experiment.id} ends on {format_number(value)} at step {step}.")
    if not any(curve["side"] == "after" for curve in curves):
        return None
    return Section("Learning curves", lines, figure={"kind": "curves", "curves": curves})


def _paired_row(epoch: Epoch, name: str, before: float | None, pairs: Sequence[StoredPair]) -> list[Cell]:
    """A case's row. It is coloured only if its interval leaves out zero."""
    unit, goal = epoch.units()["task_units"].get(name, ""), task_goal(epoch, name)
    both = [pair for pair in pairs if name in pair.before.tasks and name in pair.after.tasks]
    if not (before and both[1:]):
        return [Cell(name), *change_cells(before, None, unit, None), Cell("-")]
    changes = Gains.of([(new.tasks[name], old.tasks[name]) for old, new in both], maximize=True)
    low, high = ((changes.applied_to(before, end) - before) / abs(before) for end in changes.bounds())
    *cells, change = change_cells(before, changes.applied_to(before, changes.center), unit, goal)
    interval = Cell(f"{signed_percent(low)} to {signed_percent(high)}", "number", low)
    return [Cell(name), *cells, replace(change, shade=0) if low <= 0 <= high else change, interval]


def task_goal(epoch: Epoch, task: str) -> str:
    return str(_shape(epoch).get("directions", {}).get(task, epoch.config["goal"]))


def task_changes(epoch: Epoch, experiment: Experiment, parent: Experiment) -> tuple[list[str], list[str]]:
    """Those that got better and those that got worse, each with the largest change first."""
    if _shape(epoch).get("scored"):  # The cases of a benchmark tool have caveats of their own.
        return [], []
    scale = max(map(abs, [0, *parent.tasks.values(), *experiment.tasks.values()]))
    least = _NOISE * scale if epoch.calibration["benchmark"]["noisy"] else 0
    gains = {
        task: Objective(task_goal(epoch, task)).gain(score, parent.tasks[task])
        for task, score in experiment.tasks.items()
        if task in parent.tasks and not is_dust(parent.tasks[task], score, scale)
    }
    ranked = sorted(gains, key=lambda task: -abs(gains[task]))
    fixed = [] if may_be_exploit(experiment.findings) else [task for task in ranked if gains[task] > least]
    return fixed, [task for task in ranked if gains[task] < -least]


def describe_task_changes(fixed: list[str], broken: list[str], most: int = 5) -> str:
    changes = {"fixed": fixed, "broke": broken}
    return "; ".join(f"{verb} {listing(tasks, most)}" for verb, tasks in changes.items() if tasks)


def _shape(epoch: Epoch) -> dict[str, Any]:
    return epoch.calibration["benchmark"].get("shape") or {}


def verdict_pairs(study: Study, experiment: Experiment) -> list[StoredPair]:
    """Those against its parent. Where runs are costly, the parent's may be an earlier one of that seed."""
    runs = study.all(Measurement, experiment=experiment.id, attempt=experiment.attempt)
    own = list(itertools.takewhile(lambda run: run.purpose not in CLOSING, runs))
    wanted = experiment.estimate["pairs"] if experiment.estimate else 0
    if len(pairs := _deciding(own, "confirm", wanted)) == wanted:
        return pairs

    def by_seed(runs: Iterable[Measurement], subject: str | None) -> dict[int | None, Measurement]:
        usable = (run for run in runs if run.purpose in REUSABLE)
        return {run.seed: run for run in usable if run.subject == subject and run.score is not None}

    theirs = by_seed(study.all(Measurement, subject=experiment.parent), experiment.parent)
    ours = by_seed((run for run in own if run.seed is not None), experiment.id)
    return [StoredPair(theirs[seed], run) for seed, run in ours.items() if seed in theirs]


def closing_pairs(study: Study, best: Experiment) -> list[StoredPair]:
    """Those of its closing comparison with the baseline, or of its verdict if that gave the figure."""
    runs = study.all(Measurement, experiment=best.id)
    headline = study.last(FinalComparison, experiment=best.id)
    has_closing_runs = any(run.purpose == "headline" for run in runs)
    if headline and not has_closing_runs and best.parent == study.epoch_of(best).baseline:
        return verdict_pairs(study, best)
    closing = itertools.dropwhile(lambda run: run.purpose != "headline", runs)
    scored = list(itertools.takewhile(lambda run: run.purpose != CLOCK, closing))
    return _deciding(scored, "headline", headline.pairs if headline else 0)


def pairs_section(study: Study, title: str, pairs: list[StoredPair], ends: Sequence[float | None]) -> Section:
    """Each pair's gain. `ends` are those of the gain's interval, as fractions of the score before."""
    old, new = pairs[0].before.subject, pairs[0].after.subject
    epoch = study.epoch_of(study.get(new))
    shown = score_format(study, epoch)
    scores = [(pair.before.score or 0, pair.after.score or 0) for pair in pairs]
    is_relative = all(before for before, _ in scores)
    rows, points = [], []
    for place, (before, after) in enumerate(scores, 1):
        gain = epoch.objective.gain(after, before) / (abs(before) if is_relative else 1)
        text = signed_percent(gain) if is_relative else format_number(gain, epoch.unit)
        figures = number(before, shown(before)), number(after, shown(after)), number(gain, text)
        rows.append([number(place, str(place)), *figures])
        said = f"Pair {place}: from {shown(before)} to {shown(after)}, a gain of {text}"
        points.append({"x": place, "y": gain * (100 if is_relative else 1), "title": said})
    wins = sum(epoch.objective.gain(after, before) > 0 for before, after in scores)
    lines = [f"{new} did better than {old} in {wins} of {count(len(pairs), 'pair')} of runs."]
    if pairs[0].after.purpose == TOGETHER:
        lines.append("The two runs of each pair ran together, so compare them only with each other.")
    band = [100 * end for end in ends if end is not None and is_relative]
    figure = {
        "kind": "pairs",
        "label": f"Gain in {'%' if is_relative else epoch.unit or 'score'}",
        "points": points,
        "band": band if len(band) == 2 else None,
        "caption": "The band is the 95% interval of the gain." if len(band) == 2 else "",
    }
    return Section(title, lines, ["Pair", old, new, "Gain"], rows, figure, is_folded=True)


def _deciding(runs: Sequence[Measurement], in_turn: str, wanted: int) -> list[StoredPair]:
    """The `wanted` pairs that a figure rests on. They ran in one way, and any others only checked them."""
    groups = [_paired(run for run in runs if run.purpose == purpose) for purpose in (TOGETHER, in_turn)]
    chosen = max(groups, key=lambda group: (len(group) == wanted, len(group)))
    return chosen[-wanted:] if wanted else []


def _paired(runs: Iterable[Measurement]) -> list[StoredPair]:
    """The two runs of a pair have the same seed. A run whose partner failed is left out."""
    waiting, pairs = defaultdict[tuple[int | None, bool], list[Measurement]](list), []
    for run in (run for run in runs if run.score is not None):
        is_ours = run.subject == run.experiment
        if others := waiting[run.seed, not is_ours]:
            pairs.append(StoredPair(others.pop(), run) if is_ours else StoredPair(run, others.pop()))
        else:
            waiting[run.seed, is_ours].append(run)
    return pairs
