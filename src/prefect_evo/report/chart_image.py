"""The chart of scores as an SVG image, for Prefect's UI, which runs no script of ours."""

from html import escape
from typing import Any

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 320, 96, 696, 44, 276
_KEPT, _HELD, _OTHER, _INK = "#16a34a", "#c0268f", "#94a3b8", "#475569"
_DOTS = {"kept": (4.5, _KEPT), "held": (4.5, _HELD)}


def chart_image(figure: dict[str, Any]) -> str:
    """`figure` is that of `chart.scores_section`."""
    (low, high), points = figure["domain"], sorted(figure["points"], key=lambda point: point["number"])
    first, last = points[0]["number"], points[-1]["number"]

    def x(point: dict[str, Any]) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * (point['number'] - first) / (last - first):.1f}"

    def y(score: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * (score - low) / (high - low or 1):.1f}"

    start, *records = figure["records"]
    line = f"M{_LEFT} {y(start['y'])}" + "".join(f"H{x(one)}V{y(one['y'])}" for one in records)
    parts = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="8" fill="#fff"/>',
        _label(_LEFT, 26, figure["label"], "start"),
        _label(_RIGHT, 26, "green: kept; pink: held; triangle: off the scale", "end"),
        _label(_LEFT, _BOTTOM + 24, points[0]["id"], "start"),
        _label(_RIGHT, _BOTTOM + 24, points[-1]["id"], "end"),
    ]
    for value, text in figure["ticks"]:
        parts.append(f'<path d="M{_LEFT} {y(value)}H{_RIGHT}" stroke="#e2e8f0"/>')
        parts.append(_label(_LEFT - 10, float(y(value)) + 4, text, "end"))
    parts.append(f'<path d="{line}H{_RIGHT}" fill="none" stroke="{_KEPT}" stroke-width="2"/>')
    for point in figure["points"]:
        radius, colour = _DOTS.get(point["status"], (3, _OTHER))
        if side := point["beyond"]:
            parts.append(f'<path d="M{x(point)} {y(point["y"])}l4 {7 * side}h-8z" fill="{colour}"/>')
        else:
            parts.append(f'<circle cx="{x(point)}" cy="{y(point["y"])}" r="{radius}" fill="{colour}"/>')
    size = f'width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">{"".join(parts)}</svg>'


def _label(x: float, y: float, text: str, anchor: str) -> str:
    style = f'text-anchor="{anchor}" font-size="13" fill="{_INK}"'
    return f'<text x="{x}" y="{y:.1f}" {style}>{escape(text)}</text>'
