"""What the chart of an epoch's scores shows. `web/figures.js` draws it, and `artifacts.py` for Prefect."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from prefect_evo.outcome import Status
from prefect_evo.report.format import score_format, status_word
from prefect_evo.report.sections import Section
from prefect_evo.study.records import Epoch, FinalComparison
from prefect_evo.study.store import Study
from prefect_evo.text import count, digits_for, format_number, one_line

MOST_DOTS = 600
"""Of the experiments that did not win."""


def scores_section(study: Study, epoch: Epoch, outline: Sequence[Mapping[str, Any]]) -> Section | None:
    """Each score as a dot, and the best so far as a line. None until an experiment has a score.

    `outline` is the epoch's, with its baseline first.
    """
    scored = {row["id"]: row for row in outline if row["score"] is not None}
    if len(scored) < 2:
        return None
    objective, shown = epoch.objective, score_format(study, epoch)
    wins = [row for row in scored.values() if row["status"].is_win]
    others = [row for row in scored.values() if not row["status"].is_win]
    stride = math.ceil(len(others) / MOST_DOTS) or 1

    def ends(start: float, gains: Sequence[float]) -> list[float]:
        return [start + objective.merit(gain) for gain in gains]

    intervals = {
        win["id"]: ends(start, [abs(start) * win["low"], abs(start) * win["high"]])
        for win in wins
        if win["low"] is not None and win["high"] is not None
        for start in [scored[win["parent"]]["score"]]
    }
    records, best = wins[:1], study.best(epoch=epoch).id
    for win in wins[1:]:
        is_record = objective.gain(win["normalized_score"] or 0, records[-1]["normalized_score"] or 0) > 0
        if (is_record or win["id"] == best) and win["status"] is Status.KEPT:
            records.append(win)
    levels, closing = [win["score"] for win in wins], None
    headline = study.last(FinalComparison, experiment=best)
    if headline and headline.low is not None and headline.high is not None:
        interval = ends(headline.baseline_score, [headline.low, headline.high])
        closing = {
            "y": headline.score,
            "interval": interval,
            "title": f"{headline.experiment} on fresh runs: {shown(headline.score)}",
        }
        levels += [headline.score, *interval]
    low, high = _scale(levels, [row["score"] for row in others])

    def point(row: Mapping[str, Any]) -> dict[str, Any]:
        idea, word = one_line(row["hypothesis"], 80), status_word(row["status"], row["outcome"])
        return {
            **{key: row[key] for key in ("id", "at")},
            "status": word,
            "number": row["number"] if row["parent"] else outline[1]["number"] - 1,
            "y": min(max(row["score"], low), high),
            "beyond": (row["score"] > high) - (row["score"] < low),
            "interval": intervals.get(row["id"]),
            "title": f"{row['id']}, {word}: {shown(row['score'])}\n{idea}",
        }

    lines = [f"{objective.direction.title()} is better. The line is the best score so far."]
    if beyond := [row["score"] for row in others if not low <= row["score"] <= high]:
        farthest = shown(max(beyond, key=lambda score: abs(score - low)))
        lines.append(f"Triangles are off the scale: {count(len(beyond), 'score')}, as far as {farthest}.")
    if any(win["status"] is Status.HELD for win in wins):
        lines.append("Pink dots are held wins. The line leaves them out until you accept them.")
    if closing:
        lines.append("The diamond is the best, measured again on fresh runs. Bars are 95% intervals.")
    if stride > 1:
        lines.append(f"Of the experiments that did not win, one in {stride} is drawn.")
    figure = {
        "kind": "scores",
        "label": f"Score{epoch.unit and f' in {epoch.unit}'} ({objective.direction} is better)",
        "domain": [low, high],
        "ticks": _ticks(low, high),
        "points": [*map(point, [*others[::stride], *wins])],
        "records": [*map(point, records)],
        "best": best,
        "closing": closing,
    }
    return Section("Scores", lines, figure=figure)


def _scale(levels: Sequence[float], others: Sequence[float]) -> tuple[float, float]:
    """The ends of the axis. The wins get at least a third of it, however bad the other scores are."""
    scores = [*levels, *others]
    reach = (max(levels) - min(levels)) or (max(scores) - min(scores)) or abs(levels[0]) or 1.0
    low, high = max(min(scores), min(levels) - reach), min(max(scores), max(levels) + reach)
    return low - reach / 8, high + reach / 8


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    """About five round values, each with a label that differs from the next."""
    if not 0 < (rough := (high - low) / 6) < math.inf:
        return []
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    values = [place * step for place in range(math.ceil(low / step), math.floor(high / step) + 1)]
    digits = digits_for((value, value + step) for value in values)
    return [(value, format_number(value, "", digits)) for value in values]
