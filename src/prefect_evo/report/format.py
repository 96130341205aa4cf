"""Figures and verdicts in words. They say no more than was measured."""

from collections.abc import Mapping, Sequence
from typing import Any

from prefect_evo.findings import BEHAVIOUR, WHOLE_GATE, Finding, State, having
from prefect_evo.objective import same
from prefect_evo.study.records import Experiment
from prefect_evo.text import USUAL_DIGITS, count, digits_for, format_number, listing, one_line, percent


def share(gain: float, before: float, unit: str) -> str:
    return percent(gain / abs(before)) if before else format_number(gain, unit)


def from_to(before: float, after: float, unit: str, digits: int = USUAL_DIGITS) -> str:
    digits = max(digits, digits_for([(before, after)]))
    return f"from {format_number(before, unit, digits)} to {format_number(after, unit, digits)}"


def dollars(amount: float) -> str:
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:.2f}"


def cost(spent: Mapping[str, Any]) -> str:
    if not spent["tokens"] and spent["dollars"] != 0:
        return "an unknown amount" if spent["dollars"] is None else dollars(spent["dollars"])
    price = "at an unknown price" if spent["dollars"] is None else f"for {dollars(spent['dollars'])}"
    return f"{count(spent['tokens'], 'token')} {price}"


def describe_metrics(
    metrics: dict[str, float], units: dict[str, str], before: dict[str, float] | None = None, most: int = 8
) -> str:
    """Secondary metrics, each with the figure `before` it if that differs."""

    def figure(name: str) -> str:
        was, now, unit = (before or {}).get(name, metrics[name]), metrics[name], units.get(name, "")
        return f"{name} {format_number(now, unit) if same(was, now) else from_to(was, now, unit)}"

    return listing(map(figure, metrics), most)


def flaky_caveat(name: str, tests: list[str]) -> str:
    named = f", in {listing(tests)}" if tests else ""
    return f"{name} is flaky: it has both failed and passed on the same code{named}"


def checks_not_run(findings: Sequence[Finding]) -> list[str]:
    """The checks that the study has, and that could not run."""
    return list(dict.fromkeys(one.check for one in having(State.NOT_RUN, findings) if not one.unset))


def first_line(text: str, not_run: Sequence[str]) -> str:
    """The line with which a result opens. Silence there must not read as safety."""
    remarks = ["its behaviour was not compared"] if BEHAVIOUR in not_run else []
    if WHOLE_GATE in not_run:
        remarks.append("the whole gates have not run on it")
    if others := [check for check in not_run if check not in (BEHAVIOUR, WHOLE_GATE)]:
        remarks.append(f"{count(len(others), 'check')} could not run: {', '.join(others)}")
    return f"{text} ({'; '.join(remarks)})" if remarks else text


def verdict_line(experiment: Experiment) -> str:
    idea, score = one_line(experiment.hypothesis, 100) or "(no hypothesis)", format_number(experiment.score)
    line = f"{experiment.id}  {experiment.status:<9}  {score}  {idea}: {one_line(experiment.reason)}"
    return first_line(line, checks_not_run(experiment.findings))
