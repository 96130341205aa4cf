"""A summary in sentences. It says no more than was measured."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from prefect_evo.objective import Objective, same
from prefect_evo.text import (
    USUAL_DIGITS,
    count,
    digits_for,
    fenced,
    format_number,
    listing,
    one_line,
    percent,
    tail,
)


class Gain(NamedTuple):
    """A gain in words: how large it is, and what it rests on."""

    amount: str
    evidence: str
    is_confirmed: bool

    def __str__(self) -> str:
        return f"{self.amount}, {self.evidence}"


def describe(summary: dict[str, Any]) -> list[str]:
    """What `pevo status` prints."""
    gain = gain_of(summary)
    return [
        title_line(summary),
        *score_lines(summary),
        *([f"Gain: {gain}"] if gain else []),
        *study_lines(summary),
        *(f"Caveat: {caveat}" for caveat in summary["caveats"]),
        *waiting_lines(summary),
        *run_lines(summary),
    ]


def title_line(summary: dict[str, Any]) -> str:
    return ": ".join(filter(None, [f"Study {summary['study']}", one_line(summary["objective"] or "", 2000)]))


def score_lines(summary: dict[str, Any]) -> list[str]:
    """The baseline and the best. Where the closing comparison found other scores, both are named."""
    best, baseline, headline = summary["best"], summary["baseline"], summary["headline"] or {}
    if not baseline:
        return ["There is no baseline yet." + ("" if summary["running"] else " Start with pevo optimize.")]

    def score(stored: float, fresh: float | None) -> str:
        first, second = (format_number(one, summary["unit"], summary["digits"]) for one in (stored, fresh))
        return first if fresh is None or first == second else f"{second} on fresh runs, {first} in the search"

    start, direction = (
        score(baseline["score"], headline.get("baseline_score")),
        Objective(summary["goal"]).direction,
    )
    return [
        f"Baseline: {start} ({direction} is better; epoch {summary['epoch']})",
        f"Best: {best['id']} at {score(best['score'], headline.get('score'))}: {one_line(best['hypothesis'])}"
        if best["parent"]
        else "Best: the baseline. No change has proved better.",
    ]


def gain_of(summary: dict[str, Any]) -> Gain | None:
    """The study's gain: that of the closing comparison or, until there is one, that of the search."""
    best, unit, digits = summary["best"], summary["unit"], summary["digits"]
    if not (best and best["parent"]):
        return None
    if headline := summary["headline"]:
        return _with_clock(headline, unit, digits, noisy=summary["noise"]["noisy"])
    before, after = summary["baseline"]["score"], best["score"]
    return Gain(
        _share(Objective(summary["goal"]).gain(after, before), before, unit),
        f"{from_to(before, after, unit, digits)}, in the search. "
        "It is not yet compared with the baseline on fresh runs. That happens at the end of a run.",
        is_confirmed=False,
    )


def study_lines(summary: dict[str, Any]) -> list[str]:
    """The other figures, how the study measures, and what it has tried and spent."""
    best, baseline, lines = summary["best"], summary["baseline"], []
    if baseline:
        if metrics := describe_metrics(
            best["metrics"], summary["metric_units"], baseline["metrics"] if best["parent"] else {}
        ):
            lines.append(f"Other figures: {metrics}")
        if test := summary["final_test"]:
            lines.append(final_test_line(test))
        if summary["noise"]["noisy"]:
            lines.append(_noise(summary["noise"], baseline["score"], summary["unit"]))
        if pairing := summary["noise"]["pairing"]:
            lines.append(pairing_line(pairing))
        if (probe := summary["probe"]) and probe["planted"]:
            lines.append(probe_line(probe))
    if summary["counts"]:
        lines.append(f"Experiments: {experiment_counts(summary)}")
    if spent := spending(summary):
        lines.append(f"Spent: {spent}")
    if len(summary["agents"]) > 1:
        lines += [f"Agent {one_line(one['agent'], 60)}: {agent_results(one)}" for one in summary["agents"]]
    return lines


def waiting_lines(summary: dict[str, Any]) -> list[str]:
    return [
        f"Waiting until {time.strftime('%H:%M:%S', time.localtime(until))}: {reason}"
        for reason, until in {wait["reason"]: wait["until"] for wait in summary["waiting"]}.items()
    ]


def run_lines(summary: dict[str, Any]) -> list[str]:
    if summary["paused"]:
        return ["A run is paused. pevo resume lets it go on."]
    if run := summary["run"]:
        return ["A run is under way." if summary["running"] else f"Stopped: {run['stop_reason']}"]
    return []


def probe_line(probe: dict[str, int]) -> str:
    return f"The probe noticed {probe['caught']} of {count(probe['planted'], 'planted fault')}."


def experiment_counts(summary: dict[str, Any]) -> str:
    """Those of the current epoch by their status. Earlier ones are counted apart."""
    counts = summary["epoch_counts"]
    total, listed = sum(counts.values()), ", ".join(f"{number} {status}" for status, number in counts.items())
    statuses = f" ({listed})" if listed else ""
    if earlier := sum(summary["counts"].values()) - total:
        return f"{total} in epoch {summary['epoch']}{statuses}, and {earlier} in earlier epochs"
    return f"{total}{statuses}"


def agent_results(agent: dict[str, Any]) -> str:
    price = cost(agent) if agent["tokens"] else "no known cost"
    return f"{count(agent['wins'], 'win')} in {count(agent['experiments'], 'experiment')}; {price}"


def spending(summary: dict[str, Any]) -> str:
    """What models and the benchmark have cost. It is empty if nothing was recorded."""
    spent, benchmark = summary["spent"], summary["benchmark"]
    models = spent | {"dollars": spent["dollars"] and spent["dollars"] - benchmark["dollars"]}
    runs = f"{dollars(benchmark['dollars'])} on {count(benchmark['runs'], 'benchmark run')}"
    return ", and ".join([cost(models)] * bool(spent["tokens"]) + [runs] * bool(benchmark["dollars"]))


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:.2f}"


def from_to(before: float, after: float, unit: str, digits: int = USUAL_DIGITS) -> str:
    digits = max(digits, digits_for([(before, after)]))
    return f"from {format_number(before, unit, digits)} to {format_number(after, unit, digits)}"


def holdout_line(score: float | None, against: float | None, parent: str | None, unit: str) -> str:
    if score is None or against is None:
        return f"Held-out score: {format_number(score, unit)}"
    ours, theirs = (format_number(one, unit, digits_for([(against, score)])) for one in (score, against))
    return f"Held-out score: {ours}, against {theirs} for {parent}"


def describe_metrics(
    metrics: Mapping[str, float], units: Mapping[str, str], before: Mapping[str, float] | None = None
) -> str:
    """Secondary metrics, each with the figure `before` it if that differs."""

    def figure(name: str) -> str:
        was, now, unit = (before or {}).get(name, metrics[name]), metrics[name], units.get(name, "")
        return f"{name} {format_number(now, unit) if same(was, now) else from_to(was, now, unit)}"

    return listing(map(figure, metrics), 8)


def final_test_line(test: dict[str, Any]) -> str:
    looks = f"It has been looked at {count(test['looks'], 'time')}."
    if test["problem"]:
        return f"Final test: no result, because {test['problem']}. {looks}"
    if not test["comparison"]:
        return f"Final test: not run on this experiment. {looks}"
    gain = str(_gain(test["comparison"], test["unit"], noisy=True)).removesuffix(".")
    return f"Final test, which chose nothing: a gain of {gain}. {looks}"


def cost(spent: dict[str, Any]) -> str:
    price = "at an unknown price" if spent["dollars"] is None else f"for {dollars(spent['dollars'])}"
    return f"{count(spent['tokens'], 'token')} {price}"


def gain_line(headline: dict[str, Any], unit: str, *, noisy: bool) -> str:
    return f"Gain: {_with_clock(headline, unit, USUAL_DIGITS, noisy=noisy)}"


def flaky_caveat(name: str, tests: list[str]) -> str:
    named = f", in {listing(tests)}" if tests else ""
    return f"{name} is flaky: it has both failed and passed on the same code{named}"


def pairing_line(pairing: dict[str, Any]) -> str:
    if pairing["together"]:
        return f"Pairs run together on one core: {pairing['reason']}."
    return f"Pairs run in turn, because {pairing['reason']}."


def _with_clock(headline: dict[str, Any], unit: str, digits: int, *, noisy: bool) -> Gain:
    gain = _gain(headline, unit, digits, noisy=noisy)
    if clock := headline.get("clock"):
        timed = _gain(clock, "s", noisy=True)
        return gain._replace(evidence=f"{gain.evidence.removesuffix('.')}. On the clock: {timed}")
    return gain


def _gain(headline: dict[str, Any], unit: str, digits: int = USUAL_DIGITS, *, noisy: bool) -> Gain:
    before = headline["baseline_score"]
    amount, text = _share(headline["gain"], before, unit), from_to(before, headline["score"], unit, digits)
    is_confirmed = (headline["gain"] if headline["low"] is None else headline["low"]) > 0
    if headline["low"] is not None:
        low, high = (_share(headline[end], before, unit) for end in ("low", "high"))
        tasks = headline.get("task_count")
        over = f"across {tasks} tasks" if tasks else f"over {headline['pairs']} fresh pairs of runs"
        text += f" (95% interval {low} to {high}, {over})"
        text += "" if is_confirmed else ". This does not confirm a gain."
    elif not headline["pairs"]:
        text += " (single runs, not repeated)"
    elif noisy and headline["pairs"] == 1:
        text, is_confirmed = f"{text} (one pair of runs, so no interval)", False
    else:
        text += " (exact on these inputs, and untested on others)"
    return Gain(amount, text, is_confirmed)


def _share(gain: float, before: float, unit: str) -> str:
    return percent(gain / abs(before)) if before else format_number(gain, unit)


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
