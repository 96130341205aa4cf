"""Figures and verdicts in words. They say no more than was measured."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from prefect_evo.findings import Finding, State, having
from prefect_evo.objective import same
from prefect_evo.study.records import Experiment, FinalComparison
from prefect_evo.text import USUAL_DIGITS, count, digits_for, format_number, listing, one_line, percent


class Gain(NamedTuple):
    """A gain in words: how large it is, and what it rests on."""

    amount: str
    evidence: str
    is_confirmed: bool

    def __str__(self) -> str:
        return f"{self.amount}, {self.evidence}"


def gain_in(found: FinalComparison, unit: str, digits: int = USUAL_DIGITS, *, noisy: bool = True) -> Gain:
    before = found.baseline_score
    text = from_to(before, found.score, unit, digits)
    if found.low is not None and found.high is not None:
        over = f"over {found.pairs} fresh pairs of runs"
        if found.task_count:
            over = f"across {found.task_count} tasks"
        text += (
            f" (95% interval {share(found.low, before, unit)} to {share(found.high, before, unit)}, {over})"
        )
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


def share(gain: float, before: float, unit: str) -> str:
    return percent(gain / abs(before)) if before else format_number(gain, unit)


def from_to(before: float, after: float, unit: str, digits: int = USUAL_DIGITS) -> str:
    digits = max(digits, digits_for([(before, after)]))
    return f"from {format_number(before, unit, digits)} to {format_number(after, unit, digits)}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:.2f}"


def cost(spent: Mapping[str, Any]) -> str:
    price = "at an unknown price" if spent["dollars"] is None else f"for {dollars(spent['dollars'])}"
    return f"{count(spent['tokens'], 'token')} {price}"


def describe_metrics(
    metrics: Mapping[str, float],
    units: Mapping[str, str],
    before: Mapping[str, float] | None = None,
    most: int = 8,
) -> str:
    """Secondary metrics, each with the figure `before` it if that differs."""

    def figure(name: str) -> str:
        was, now, unit = (before or {}).get(name, metrics[name]), metrics[name], units.get(name, "")
        return f"{name} {format_number(now, unit) if same(was, now) else from_to(was, now, unit)}"

    return listing(map(figure, metrics), most)


def flaky_caveat(name: str, tests: list[str]) -> str:
    named = f", in {listing(tests)}" if tests else ""
    return f"{name} is flaky: it has both failed and passed on the same code{named}"


def pairing_line(pairing: Mapping[str, Any]) -> str:
    if pairing["together"]:
        return f"Pairs run together on one core: {pairing['reason']}."
    return f"Pairs run in turn, because {pairing['reason']}."


def checks_not_run(findings: Sequence[Finding]) -> list[str]:
    """The checks that the study has, and that could not run."""
    return list(dict.fromkeys(one.check for one in having(State.NOT_RUN, findings) if not one.unset))


def first_line(text: str, not_run: Sequence[str]) -> str:
    """The line with which a result opens. Silence there must not read as safety."""
    if not_run:
        return f"{text} ({count(len(not_run), 'check')} could not run: {', '.join(not_run)})"
    return text


def verdict_line(experiment: Experiment) -> str:
    idea, score = one_line(experiment.hypothesis, 100) or "(no hypothesis)", format_number(experiment.score)
    line = f"{experiment.id}  {experiment.status:<9}  {score}  {idea}: {one_line(experiment.reason)}"
    return first_line(line, checks_not_run(experiment.findings))
