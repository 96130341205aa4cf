"""A study's summary in sentences."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome, Status
from prefect_evo.report.format import command, cost, describe_metrics, dollars, first_line, from_to, share
from prefect_evo.report.summary import AgentResults, FinalTestView, Noise, Summary
from prefect_evo.report.time_spent import time_lines
from prefect_evo.study.records import FinalComparison
from prefect_evo.text import USUAL_DIGITS, count, one_line, roughly


class Gain(NamedTuple):
    """A gain in words: how large it is, and what it rests on."""

    amount: str
    evidence: str
    is_confirmed: bool

    def __str__(self) -> str:
        return f"{self.amount}, {self.evidence}"


def describe(summary: Summary) -> list[str]:
    """What `pevo status` prints."""
    lines = [title_line(summary), *score_lines(summary)]
    if gain := gain_of(summary):
        lines.append(f"Gain: {gain}")
    lines += [*study_lines(summary), *time_lines(summary.time), *summary.review_lines()]
    return [*lines, *waiting_lines(summary), *run_lines(summary)]


def title_line(summary: Summary) -> str:
    title = f"Study {summary.study}"
    if objective := one_line((summary.objective or "").strip().partition("\n\n")[0], 2000):
        title += f": {objective}"
    return first_line(title, summary.not_run)


def score_lines(summary: Summary) -> list[str]:
    """The baseline and the best. Where the closing comparison found other scores, both are named."""
    best, baseline, headline = summary.best, summary.baseline, summary.headline
    if not (best and baseline and summary.goal):
        return ["There is no baseline yet."]

    def score(stored: float | None, fresh: float | None) -> str:
        first, second = summary.shown(stored), summary.shown(fresh)
        return first if fresh is None or first == second else f"{second} on fresh runs, {first} in the search"

    if best.parent:
        end = score(best.score, headline.score if headline else None)
        leader = f"{best.id} at {end}: {one_line(best.hypothesis)}"
    elif summary.held:
        leader = "the baseline, until you accept a held win."
    else:
        leader = "the baseline. No change has proved better."
    start = score(baseline.score, headline.baseline_score if headline else None)
    direction = Objective(summary.goal).direction
    return [f"Baseline: {start} ({direction} is better; epoch {summary.epoch})", f"Best: {leader}"]


def gain_of(summary: Summary) -> Gain | None:
    """The study's gain: that of the closing comparison or, until there is one, that of the search."""
    best, baseline, unit = summary.best, summary.baseline, summary.unit or ""
    if not (best and best.parent and baseline and summary.noise and summary.goal):
        return None
    if summary.headline:
        return gain_in(summary.headline, unit, summary.digits, noisy=summary.noise["noisy"])
    before, after = baseline.score or 0, best.score or 0
    return Gain(
        share(Objective(summary.goal).gain(after, before), before, unit),
        f"{from_to(before, after, unit, summary.digits)}, in the search. "
        "It is not yet compared with the baseline on fresh runs. That happens at the end of a run.",
        is_confirmed=False,
    )


def gain_in(found: FinalComparison, unit: str, digits: int = USUAL_DIGITS, *, noisy: bool = True) -> Gain:
    before = found.baseline_score
    text = from_to(before, found.score, unit, digits)
    if found.low is not None and found.high is not None:
        over = f"over {found.pairs} fresh pairs of runs"
        if found.task_count:
            over = f"across {found.task_count} tasks"
        low, high = share(found.low, before, unit), share(found.high, before, unit)
        text += f" (95% interval {low} to {high}, {over})"
    elif not found.pairs:
        text += " (single runs, not repeated)"
    elif noisy and found.pairs == 1:
        text += " (one pair of runs, so no interval)"
    else:
        text += " (exact on these inputs, and untested on others)"
    if not found.confirmed:
        text += ". This does not confirm a gain."
    if found.clock:
        text = f"{text.removesuffix('.')}. On the clock: {gain_in(comparison_from(found.clock), 's')}"
    return Gain(share(found.gain, before, unit), text, found.confirmed)


def comparison_from(fields: Mapping[str, Any]) -> FinalComparison:
    """A comparison that is stored inside another record. Earlier formats lack `confirmed` there."""
    least = fields["gain"] if fields["low"] is None else fields["low"]
    return FinalComparison(**{"confirmed": least > 0, **fields})


def pairing_line(pairing: Mapping[str, Any]) -> str:
    if pairing["together"]:
        return f"Pairs run together: {pairing['reason']}."
    return f"Pairs run in turn, because {pairing['reason']}."


def study_lines(summary: Summary) -> list[str]:
    """The other figures, how the study measures, and what it has tried and spent."""
    best, baseline, lines = summary.best, summary.baseline, []
    if best and baseline and summary.noise:
        if metrics := describe_metrics(best.metrics, summary.metric_units or {}, baseline.metrics):
            lines.append(f"Other figures: {metrics}")
        if summary.final_test:
            lines.append(final_test_line(summary.final_test))
        lines.append(f"Kind of score: {summary.score_kind}")
        lines += _measuring(summary.noise, summary.design, baseline.score or 0, summary.unit or "")
    if probe := probe_line(summary):
        lines.append(probe)
    if summary.counts:
        lines.append(f"Experiments: {experiment_counts(summary)}")
    if spent := spending(summary):
        lines.append(f"Spent: {spent}")
    if len(summary.agents) > 1:
        lines += [f"Agent {one_line(one['agent'], 60)}: {agent_results(one)}" for one in summary.agents]
    return lines


def waiting_lines(summary: Summary) -> list[str]:
    return [
        f"Waiting until {time.strftime('%H:%M:%S', time.localtime(until))}: {reason}"
        for reason, until in {wait["reason"]: wait["until"] for wait in summary.waiting}.items()
    ]


def run_lines(summary: Summary) -> list[str]:
    if summary.stopping:
        return ["A run is stopping. It ends once the experiments in flight have."]
    if summary.paused:
        return [f"A run is paused. {command(summary.study, 'resume')} lets it go on."]
    if summary.run:
        return ["A run is under way." if summary.running else f"Stopped: {summary.run['stop_reason']}"]
    return []


def probe_line(summary: Summary) -> str:
    if (probe := summary.probe) and probe["planted"]:
        return f"The probe noticed {probe['caught']} of {count(probe['planted'], 'planted fault')}."
    return ""


def final_test_line(test: FinalTestView) -> str:
    looks = f"It has been looked at {count(test.looks, 'time')}."
    if test.occasion == "ship":
        looks += " This look was against the branch that it was shipped onto."
    if test.problem:
        return f"Final test: no result, because {test.problem}. {looks}"
    if not test.comparison:
        return f"Final test: not run on this experiment. {looks}"
    gain = str(gain_in(comparison_from(test.comparison), test.unit or "")).removesuffix(".")
    if test.worse:
        return f"Final test: proven worse, so it does not ship. It shows a gain of {gain}. {looks}"
    return f"Final test, which chose nothing: a gain of {gain}. {looks}"


def experiment_counts(summary: Summary) -> str:
    """Those of the current epoch by their state. Earlier ones are counted apart."""
    counts = Counter(summary.epoch_counts)
    counts -= Counter({Status.DISCARDED: summary.inconclusive})
    counts += Counter({Outcome.INCONCLUSIVE: summary.inconclusive})
    total, listed = sum(counts.values()), ", ".join(f"{number} {status}" for status, number in counts.items())
    statuses = f" ({listed})" if listed else ""
    if earlier := sum(summary.counts.values()) - total:
        return f"{total} in epoch {summary.epoch}{statuses}, and {earlier} in earlier epochs"
    return f"{total}{statuses}"


def agent_results(agent: AgentResults) -> str:
    price = cost(agent) if agent["tokens"] or agent["dollars"] else "no known cost"
    return f"{count(agent['wins'], 'win')} in {count(agent['experiments'], 'experiment')}; {price}"


def spending(summary: Summary) -> str:
    """What agents and the benchmark have cost. It is empty if nothing was recorded."""
    tokens, total, benchmark, parts = summary.spent["tokens"], summary.spent["dollars"], summary.benchmark, []
    on_agents = total and total - benchmark["dollars"]
    if tokens or on_agents:
        parts.append(cost({"tokens": tokens, "dollars": on_agents}))
    if benchmark["dollars"]:
        parts.append(f"{dollars(benchmark['dollars'])} on {count(benchmark['runs'], 'benchmark run')}")
    if total is None and not tokens:
        parts.append("an unknown amount on agents")
    return ", and ".join(parts)


def _measuring(noise: Noise, design: str, baseline: float, unit: str) -> list[str]:
    """An epoch that no run has given a design has the pairing that its calibration shows."""
    lines = []
    if noise["noisy"]:
        least = roughly(noise["resolution"], unit, 2)
        if baseline:
            least += f" ({roughly(100 * noise['resolution'] / abs(baseline), '%', 2)})"
        lines.append(
            f"Noise: one run varies by about {roughly(noise['spread'], unit, 2)}. "
            f"In the time for measuring, the benchmark cannot resolve gains under about {least}."
        )
    if design:
        lines.append(design)
    elif noise["pairing"]:
        lines.append(pairing_line(noise["pairing"]))
    return lines
