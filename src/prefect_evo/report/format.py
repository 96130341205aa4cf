"""Figures, verdicts and commands in words. They say no more than was measured."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from prefect_evo.findings import BEHAVIOUR, PROJECT_CHECKS, WHOLE_GATE, Finding, State, having
from prefect_evo.objective import same
from prefect_evo.outcome import Outcome
from prefect_evo.study.records import Epoch, Experiment
from prefect_evo.study.store import OwnCost, Study
from prefect_evo.text import USUAL_DIGITS, count, digits_for, format_number, listing, one_line, percent

ScoreFormat = Callable[[float | None], str]


def command(study: str, *words: str) -> str:
    """A command for a person to type. It names its study, since ids repeat from study to study."""
    return shlex.join(["pevo", *words, "--study", study])


def status_word(status: str, outcome: str | None) -> str:
    """The one word for an experiment's state: its status, unless it was discarded only for want of proof."""
    return str(Outcome.INCONCLUSIVE if outcome == Outcome.INCONCLUSIVE else status)


def score_digits(study: Study, epoch: Epoch) -> int:
    """How many digits an epoch's scores are written with: enough to show each of its wins."""
    return digits_for(study.winning_changes(epoch.number))


def score_format(study: Study, epoch: Epoch) -> ScoreFormat:
    return partial(format_number, unit=epoch.unit, digits=score_digits(study, epoch))


def share(gain: float, before: float, unit: str) -> str:
    return percent(gain / abs(before)) if before else format_number(gain, unit)


def from_to(before: float, after: float, unit: str, digits: int = USUAL_DIGITS) -> str:
    digits = digits_for([(before, after)], least=digits)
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


def own_cost(spent: OwnCost) -> str | None:
    """An experiment's. None if it was free."""
    return cost(spent) if spent["tokens"] or spent["dollars"] != 0 else None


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
        names = ", ".join("the project's linters" if check == PROJECT_CHECKS else check for check in others)
        remarks.append(f"{count(len(others), 'check')} could not run: {names}")
    return f"{text} ({'; '.join(remarks)})" if remarks else text


def verdict_line(experiment: Experiment) -> str:
    idea, score = one_line(experiment.hypothesis, 100) or "(no hypothesis)", format_number(experiment.score)
    word = status_word(experiment.status, experiment.outcome)
    line = f"{experiment.id}  {word:<9}  {score}  {idea}: {one_line(experiment.reason)}"
    return first_line(line, checks_not_run(experiment.findings))
