"""A summary in sentences. It says no more than was measured."""

import time
from collections.abc import Mapping
from typing import Any

from prefect_evo.core.objective import Objective
from prefect_evo.core.text import count, fenced, format_number, listing, one_line, percent, tail


def describe(summary: dict[str, Any]) -> list[str]:
    run, best, baseline = summary["run"], summary["best"], summary["baseline"]
    lines = [": ".join(filter(None, [f"Study {summary['study']}", one_line(summary["objective"] or "")]))]
    if baseline:
        direction, unit = Objective(summary["goal"]).direction, summary["unit"]
        lines.append(
            f"Baseline: {format_number(baseline['score'], unit)} ({direction} is better; "
            f"epoch {summary['epoch']})"
        )
        if best["parent"]:
            lines += [
                f"Best: {best['id']} at {format_number(best['score'], unit)}: {one_line(best['hypothesis'])}",
                gain_line(summary["headline"], unit, noisy=summary["noise"]["noisy"]),
            ]
        else:
            lines.append("Best: the baseline. No change has proved better.")
        if metrics := describe_metrics(
            best["metrics"], summary["metric_units"], baseline["metrics"] if best["parent"] else {}
        ):
            lines.append(f"Other figures: {metrics}")
        if test := summary["final_test"]:
            lines.append(final_test_line(test))
        if summary["noise"]["noisy"]:
            lines.append(_noise(summary["noise"], baseline["score"], unit))
        if pairing := summary["noise"]["pairing"]:
            lines.append(pairing_line(pairing))
        if (probe := summary["probe"]) and probe["planted"]:
            lines.append(
                f"The probe noticed {probe['caught']} of {count(probe['planted'], 'planted fault')}."
            )
    else:
        lines.append(
            "There is no baseline yet." + ("" if summary["running"] else " Start with pevo optimize.")
        )
    if counts := summary["counts"]:
        listed = ", ".join(f"{number} {status}" for status, number in counts.items())
        lines.append(f"Experiments: {sum(counts.values())} ({listed})")
    if spent := _spending(summary["spent"], summary["benchmark"]):
        lines.append(f"Spent: {spent}")
    if len(summary["agents"]) > 1:
        lines += [
            f"Agent {one_line(one['agent'], 60)}: {count(one['wins'], 'win')} in "
            f"{count(one['experiments'], 'experiment')}; {cost(one) if one['tokens'] else 'no known cost'}"
            for one in summary["agents"]
        ]
    lines += [f"Caveat: {caveat}" for caveat in summary["caveats"]]
    for reason, until in {wait["reason"]: wait["until"] for wait in summary["waiting"]}.items():
        lines.append(f"Waiting until {time.strftime('%H:%M:%S', time.localtime(until))}: {reason}")
    if summary["paused"]:
        lines.append("A run is paused. pevo resume lets it go on.")
    elif run:
        lines.append("A run is under way." if summary["running"] else f"Stopped: {run['stop_reason']}")
    return lines


def _spending(spent: dict[str, Any], benchmark: dict[str, Any]) -> str:
    models = spent | {"dollars": spent["dollars"] and spent["dollars"] - benchmark["dollars"]}
    runs = f"${benchmark['dollars']:.2f} on {count(benchmark['runs'], 'benchmark run')}"
    return ", and ".join([cost(models)] * bool(spent["tokens"]) + [runs] * bool(benchmark["dollars"]))


def describe_metrics(
    metrics: Mapping[str, float], units: Mapping[str, str], before: Mapping[str, float] | None = None
) -> str:
    """Secondary metrics, each with the figure `before` it if that differs."""

    def figure(name: str) -> str:
        now, was = (
            format_number(one.get(name, metrics[name]), units.get(name, ""))
            for one in (metrics, before or {})
        )
        return f"{name} {now}" if was == now else f"{name} from {was} to {now}"

    return listing(map(figure, metrics), 8)


def final_test_line(test: dict[str, Any]) -> str:
    looks = f"It has been looked at {count(test['looks'], 'time')}."
    if test["problem"]:
        return f"Final test: no result, because {test['problem']}. {looks}"
    if not test["comparison"]:
        return f"Final test: not run on this experiment. {looks}"
    gain = _gain(test["comparison"], test["unit"], noisy=True).removesuffix(".")
    return f"Final test, which chose nothing: a gain of {gain}. {looks}"


def cost(spent: dict[str, Any]) -> str:
    price = "at an unknown price" if spent["dollars"] is None else f"for ${spent['dollars']:.4f}"
    return f"{count(spent['tokens'], 'token')} {price}"


def gain_line(headline: dict[str, Any] | None, unit: str, *, noisy: bool) -> str:
    if not headline:
        return "Gain: not yet compared with the baseline. That happens at the end of a run."
    text = f"Gain: {_gain(headline, unit, noisy=noisy)}"
    if clock := headline.get("clock"):
        return f"{text.removesuffix('.')}. On the clock: {_gain(clock, 's', noisy=True)}"
    return text


def flaky_caveat(name: str, tests: list[str]) -> str:
    named = f", in {listing(tests)}" if tests else ""
    return f"{name} is flaky: it has both failed and passed on the same code{named}"


def pairing_line(pairing: dict[str, Any]) -> str:
    if pairing["together"]:
        return f"Pairs run together on one core: {pairing['reason']}."
    return f"Pairs run in turn, because {pairing['reason']}."


def _gain(headline: dict[str, Any], unit: str, *, noisy: bool) -> str:
    scale = abs(headline["baseline_score"])

    def amount(value: float) -> str:
        return percent(value / scale) if scale else format_number(value, unit)

    before, after = format_number(headline["baseline_score"], unit), format_number(headline["score"], unit)
    text = f"{amount(headline['gain'])}, from {before} to {after}"
    if headline["low"] is not None:
        text += f" (95% interval {amount(headline['low'])} to {amount(headline['high'])}"
        tasks = headline.get("task_count")
        text += f", across {tasks} tasks)" if tasks else f", over {headline['pairs']} fresh pairs of runs)"
        return text if headline["low"] > 0 else f"{text}. This does not confirm a gain."
    if not headline["pairs"]:
        return f"{text} (single runs, not repeated)"
    if noisy and headline["pairs"] == 1:
        return f"{text} (one pair of runs, so no interval)"
    return f"{text} (exact on these inputs, and untested on others)"


def _noise(noise: dict[str, Any], baseline: float, unit: str) -> str:
    spread, resolution = (_rounded(noise[key], unit) for key in ("spread", "resolution"))
    share = f" ({_rounded(100 * noise['resolution'] / abs(baseline), '%')})" if baseline else ""
    return (
        f"Noise: one run varies by about {spread}. "
        f"In the time for measuring, the benchmark cannot resolve gains under about {resolution}{share}."
    )


def _rounded(value: float, unit: str) -> str:
    return format_number(float(f"{value:.2g}"), unit)


def verdict_line(experiment: dict[str, Any]) -> str:
    idea = one_line(experiment["hypothesis"], 100) or "(no hypothesis)"
    score = format_number(experiment["score"])
    return f"{experiment['id']}  {experiment['status']:<9}  {score}  {idea}: {one_line(experiment['reason'])}"


def verdict_message(experiment: dict[str, Any], *, by_hand: bool = True) -> str:
    """A verdict for the agent that made the edit. What programs wrote is fenced as data."""
    then = "build on it" if experiment["status"] == "kept" else "replace it"
    facts = f"{verdict_line(experiment)}\n{tail(experiment['detail'], 1500)}".strip()
    advice = f"\nFurther edits in its workspace {then}, as a new experiment." if by_hand else ""
    return f"The verdict on {experiment['id']}: {experiment['status']}.\n{fenced(facts)}{advice}"
