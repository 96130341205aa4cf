"""The pairs of runs behind a verdict or a closing comparison, found again among the stored runs."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from prefect_evo.evaluation.purposes import CLOCK, CLOSING, TOGETHER
from prefect_evo.report.sections import Section, number, signed_percent
from prefect_evo.report.summary import ScoreFormat
from prefect_evo.study.records import Epoch, Experiment, FinalComparison, Measurement
from prefect_evo.study.store import Study
from prefect_evo.text import count, format_number


class StoredPair(NamedTuple):
    before: Measurement
    after: Measurement


def verdict_pairs(study: Study, experiment: Experiment) -> list[StoredPair]:
    """Those against its parent. Where runs are costly, the parent's may be an earlier one of that seed."""
    runs = study.all(Measurement, experiment=experiment.id, attempt=experiment.attempt)
    own = list(itertools.takewhile(lambda run: run.purpose not in CLOSING, runs))
    wanted = experiment.estimate["pairs"] if experiment.estimate else 0
    if len(pairs := _deciding(own, "confirm", wanted)) == wanted:
        return pairs

    def by_seed(runs: Iterable[Measurement], subject: str | None) -> dict[int | None, Measurement]:
        usable = (run for run in runs if run.purpose in ("baseline", "screen", "confirm"))
        return {run.seed: run for run in usable if run.subject == subject and run.score is not None}

    theirs = by_seed(study.all(Measurement, subject=experiment.parent), experiment.parent)
    ours = by_seed(own, experiment.id)
    return [
        StoredPair(theirs[seed], run) for seed, run in ours.items() if seed is not None and seed in theirs
    ]


def closing_pairs(study: Study, best: Experiment) -> list[StoredPair]:
    """Those of its closing comparison with the baseline."""
    runs = study.all(Measurement, experiment=best.id)
    headline = study.last(FinalComparison, experiment=best.id)
    closing = itertools.dropwhile(lambda run: run.purpose != "headline", runs)
    scored = list(itertools.takewhile(lambda run: run.purpose != CLOCK, closing))
    return _deciding(scored, "headline", headline.pairs if headline else 0)


def pairs_section(
    title: str,
    pairs: Sequence[StoredPair],
    epoch: Epoch,
    shown: ScoreFormat,
    interval: Sequence[float | None],
) -> Section:
    """Each pair's gain. `interval` has the ends of the gain's, as fractions of the score before."""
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
    old, new = pairs[0].before.subject, pairs[0].after.subject
    wins = sum(epoch.objective.gain(after, before) > 0 for before, after in scores)
    lines = [f"{new} did better than {old} in {wins} of {count(len(pairs), 'pair')} of runs."]
    if pairs[0].after.purpose == TOGETHER:
        lines.append("The two runs of each pair shared one core, so compare them only with each other.")
    band = [100 * end for end in interval if end is not None and is_relative]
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
