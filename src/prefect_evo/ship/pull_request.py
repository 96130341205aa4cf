"""The text of a pull request. It fits on a screen: long lists are folded."""

import shlex
from collections.abc import Sequence
from typing import Any

from prefect_evo.config.schema import StudyConfig
from prefect_evo.report.format import final_test_line, gain_line
from prefect_evo.text import count, fenced, format_number, listing, markdown_text, percent

_SHOWN = 6


def pull_request_text(result: dict[str, Any], config: StudyConfig) -> str:
    lines = findings(result)
    gain = [f"**{markdown_text(lines.pop(0))}**"] if result["headline"] else []
    steps = [
        f"{step['hypothesis']} ({step['id']}"
        + (f", {step['share']:.0%} of the gain)" if step["share"] and result["steps"][1:] else ")")
        for step in result["steps"]
    ]
    cases = sorted(result["cases"], key=lambda case: -abs(case["after"] / (case["before"] or 1) - 1))
    sections = {
        "Changes": _list(steps),
        f"Evidence, on {result['onto'][:10]}": _list(lines, len(lines)),
        "Cases": _list([f"{case['name']}: {_change(case, case['unit'])}" for case in cases]),
        "Caveats": _list(result["caveats"], len(result["caveats"])),
        "Not checked": _list(result["not_checked"]),
        "Removed by --trim": result["removed"] and _folded("The diff", fenced(result["removed"], "diff")),
        "To reproduce": fenced(reproducing(result, config), "sh"),
    }
    parts = [f"### {title}\n{text}" for title, text in sections.items() if text]
    return "\n\n".join([f"## {markdown_text(config.aim)}", *gain, *parts]) + "\n"


def findings(result: dict[str, Any]) -> list[str]:
    lines = []
    if result["headline"]:
        lines.append(gain_line(result["headline"], result["unit"], noisy=result["noisy"]))
    if test := result["final_test"]:
        lines.append(final_test_line(test))
    if metrics := result["metrics"]:
        lines.append(
            "Other figures: " + listing((f"{one['name']} {_change(one, one['unit'])}" for one in metrics), 8)
        )
    if result["gates"]:
        lines.append(f"These gates pass: {listing(dict.fromkeys(result['gates']), 20)}")
    if probe := result["probe"]:
        strength = f" The probe {probe['strength']}." if probe["strength"] else ""
        lines.append(f"The same behaviour on {count(probe['lines'], 'probed input')}, a line each.{strength}")
    if (unrun := result["unrun_lines"]) is not None:
        lines.append(f"Changed lines that no gate or probe ran: {listing(unrun, 12) or 'none'}")
    if held := result["holdout"]:
        before, after = format_number(held["baseline"]), format_number(held["score"])
        lines.append(f"Held-out check, on which wins were chosen: from {before} to {after}")
    if result["peak_bytes"]:
        memory, time = _change(result["peak_bytes"], "MB", 1e-6), _change(result["seconds"], "s")
        lines.append(f"The whole command: peak memory {memory}, time {time}")
    if result["machine"]:
        lines.append(f"Machine: {result['machine']}")
    if result["dropped"]:
        lines.append(f"Left out, since it does as well without: {listing(result['dropped'], 20)}")
    return lines


def reproducing(result: dict[str, Any], config: StudyConfig) -> str:
    """One command that measures the change again, in a clone with no pevo.toml too."""
    flags = {
        "benchmark": config.benchmark,
        "goal": config.goal,
        "metric": config.metric,
        "setup": config.setup,
    }
    given = [
        *flags.items(),
        *(("link", one) for one in config.link),
        *(("gate", one.command) for one in config.gates if one.phase == "before"),
    ]
    new = result["commit"][:12] if result["branch"] else "HEAD"
    words = (word for name, value in given if value for word in (f"--{name}", value))
    return shlex.join(["pevo", "compare", result["onto"][:12], new, *words])


def _change(change: dict[str, Any], unit: str, scale: float = 1) -> str:
    before, after = (format_number(float(f"{change[key] * scale:.3g}"), unit) for key in ("before", "after"))
    share = change["after"] / change["before"] - 1 if change["before"] > 0 else 0
    return f"from {before} to {after}" + f" ({'+' * (share > 0)}{percent(round(share, 2))})" * (
        abs(share) >= 0.01
    )


def _list(items: Sequence[str], shown: int = _SHOWN) -> str:
    lines = [f"- {markdown_text(item)}" for item in items]
    rest = ["", _folded(f"{len(lines) - shown} more", "\n".join(lines[shown:200]))] if lines[shown:] else []
    return "\n".join([*lines[:shown], *rest])


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{text}\n\n</details>"
