"""The text of a pull request. It fits on a screen: long lists are folded."""

import shlex
from collections.abc import Sequence

from prefect_evo.config.schema import StudyConfig
from prefect_evo.report.format import first_line
from prefect_evo.report.sections import markdown_item
from prefect_evo.ship.result import ShipResult
from prefect_evo.text import fenced, markdown_text

_SHOWN = 6


def pull_request_text(result: ShipResult, config: StudyConfig) -> str:
    steps = []
    for step in result.steps:
        share = f", {step.share:.0%} of the gain" if step.share and len(result.steps) > 1 else ""
        steps.append(f"{step.hypothesis} ({step.id}{share})")
    cases = sorted(result.cases, key=lambda case: -abs(case.after / (case.before or 1) - 1))
    sections = {
        "Changes": _short_list(steps),
        f"Evidence, on {result.onto[:10]}": _list(result.evidence()),
        "Cases": _short_list([f"{case.name}: {case}" for case in cases]),
        "Caveats": _list(result.caveats),
        "Not checked": _list(result.not_checked),
        "Held wins, which are not in this change": _list(
            [line for one in result.held for line in one.lines()]
        ),
        "Removed by --trim": result.removed and _folded("The diff", fenced(result.removed, "diff")),
        "To reproduce": fenced(_reproducing(result, config), "sh"),
    }
    parts = [f"## {first_line(markdown_text(config.aim), result.not_run)}"]
    if gain := result.gain_line():
        parts.append(f"**{markdown_text(gain)}**")
    parts += [f"### {title}\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(parts) + "\n"


def _reproducing(result: ShipResult, config: StudyConfig) -> str:
    """One command that measures the change again, in a clone with no pevo.toml too."""
    given = [
        *((name, getattr(config, name)) for name in ("benchmark", "goal", "metric", "setup")),
        *(("link", one) for one in config.link),
        *(("gate", one.command) for one in config.gates if one.phase == "before"),
    ]
    new = result.commit[:12] if result.branch else "HEAD"
    words = (word for name, value in given if value for word in (f"--{name}", value))
    return shlex.join(["pevo", "compare", result.onto[:12], new, *words])


def _list(items: Sequence[str]) -> str:
    return "\n".join(map(markdown_item, items))


def _short_list(items: Sequence[str]) -> str:
    if len(items) <= _SHOWN:
        return _list(items)
    return f"{_list(items[:_SHOWN])}\n\n{_folded(f'{len(items) - _SHOWN} more', _list(items[_SHOWN:200]))}"


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{text}\n\n</details>"
