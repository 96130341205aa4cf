"""The scores of an epoch as an SVG picture. It holds figures and ids, and nobody's free text."""

from collections.abc import Sequence

from prefect_evo.core.outcome import Status
from prefect_evo.core.study.records import Epoch, Experiment
from prefect_evo.core.text import format_number

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 320, 84, 696, 44, 276
_KEPT, _OTHER, _INK = "#16a34a", "#94a3b8", "#475569"
MOST_DOTS = 500


def score_chart(baseline: Experiment, experiments: Sequence[Experiment], epoch: Epoch) -> str:
    """An SVG chart of the scores.

    Each score as a dot, and the best so far as a line. A dot far on the worse side sits at the edge.
    """
    scored = [one for one in experiments if one.score is not None]
    wins = [baseline, *(one for one in scored if one.status is Status.KEPT)]
    others = [one for one in scored if one.status is not Status.KEPT][-MOST_DOTS:]
    better = max if epoch.objective.maximize else min
    levels = [one.normalized_score or 0.0 for one in wins]
    scores = [*levels, *(one.score or 0.0 for one in scored)]
    reach = (max(levels) - min(levels)) or (max(scores) - min(scores)) or abs(levels[0]) or 1.0
    low, high = max(min(scores), min(levels) - reach), min(max(scores), max(levels) + reach)
    low, high = low - reach / 20, high + reach / 20
    first = experiments[0].number - 1 if experiments else 0
    last = experiments[-1].number if experiments else 1

    def x(experiment: Experiment) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * max(experiment.number - first, 0) / (last - first), 1)

    def y(score: float | None) -> float:
        share = min(max(((score or 0) - low) / (high - low), 0), 1) if high > low else 0.5
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)

    line, best = f"M{_LEFT} {y(levels[0])}", levels[0]
    for win, level in zip(wins, levels, strict=True):
        best = better(best, level)
        line += f"H{x(win)}V{y(best)}"
    unit = epoch.unit and f" in {epoch.unit}"
    parts = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="8" fill="#fff"/>',
        _label(
            _LEFT,
            26,
            f"Score{unit} by experiment ({epoch.objective.direction} is better)",
            "start",
        ),
        _label(_RIGHT, 26, "green: kept, and the best so far", "end"),
        _label(_LEFT, _BOTTOM + 24, "baseline", "start"),
        _label(_RIGHT, _BOTTOM + 24, experiments[-1].id if experiments else "", "end"),
    ]
    for tick in (low + (high - low) * step / 4 for step in range(5)):
        parts.append(f'<path d="M{_LEFT} {y(tick)}H{_RIGHT}" stroke="#e2e8f0"/>')
        parts.append(_label(_LEFT - 10, y(tick) + 4, format_number(float(f"{tick:.4g}")), "end"))
    parts += [f'<circle cx="{x(one)}" cy="{y(one.score)}" r="3" fill="{_OTHER}"/>' for one in others]
    parts.append(f'<path d="{line}H{_RIGHT}" fill="none" stroke="{_KEPT}" stroke-width="2"/>')
    parts += [
        f'<circle cx="{x(one)}" cy="{y(one.normalized_score)}" r="4.5" fill="{_KEPT}"/>' for one in wins
    ]
    size = f'width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">{"".join(parts)}</svg>'


def _label(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-size="13" fill="{_INK}">{text}</text>'
