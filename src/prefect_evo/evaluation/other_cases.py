"""The stage that looks for losses in the cases that the benchmark leaves out."""

import re
import shlex
import time
from dataclasses import replace
from statistics import median

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.commands import RunLog
from prefect_evo.evaluation.pairs import PairRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.purposes import OTHER_CASE
from prefect_evo.evaluation.values import Pair, StageResult
from prefect_evo.findings import OTHER_CASES, Finding, State
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.stats.decide import Answer, Question, decide_once
from prefect_evo.stats.design import Design, Estimator, Sampler
from prefect_evo.stats.gains import Gains
from prefect_evo.text import count, listing

_LOSS = 0.1
"""Two builds of the same code can differ by a few percent in a small case."""
_FALSE_ALARMS, _MOST_PAIRS, _LONGEST_RUN = 0.02, 16, 60
_DESIGN = Design(Sampler.IN_TURN, Estimator.RANKS, fewest_pairs=3)


def other_cases(context: StageContext) -> StageResult:
    """Compare each on both sides, for as long as there is time. Those named like the change come first."""
    cases, findings, compared = _likeliest_first(context), list[Finding](), set[str]()
    progress.info(f"Looking for losses in the {count(len(cases), 'case')} that the benchmark leaves out.")
    deadline = time.monotonic() + context.request.closing_seconds
    for case in () if context.config.is_metered else cases:
        if (left := deadline - time.monotonic()) <= 0:
            break
        try:
            findings += _losses(context, case, _FALSE_ALARMS / len(cases), min(_LONGEST_RUN, max(left, 10)))
        except Failure as failure:
            if failure.outcome in (Outcome.INFRASTRUCTURE, Outcome.TIMEOUT):  # The baseline fails it too.
                continue
            said = f"the case {case} fails, and passes on the baseline"
            findings.append(Finding(OTHER_CASES, State.HELD, said, subject=case))
        compared.add(case)
    if rest := [case for case in cases if case not in compared]:
        said = f"{len(rest)} of the {count(len(cases), 'case')} that the benchmark leaves out were not "
        said += f"compared, since they take too long or fail on the baseline: {listing(rest, 3)}"
        findings.append(Finding(OTHER_CASES, State.NOTE if compared else State.NOT_RUN, said))
    passed = Finding(OTHER_CASES, State.PASSED, "no case that the benchmark leaves out is clearly worse")
    return StageResult(findings=findings or [passed])


def _likeliest_first(context: StageContext) -> list[str]:
    patch = context.repo.diff(*context.request.commits, "-U0").decode(errors="replace")
    changed = _words("\n".join(re.findall(r"^(?:\+\+\+|@@ .* @@)(.*)", patch, re.MULTILINE)))
    return sorted(context.config.other_cases, key=lambda case: -len(_words(case) & changed))


def _words(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}", text)}


def _losses(context: StageContext, case: str, level: float, seconds: float) -> list[Finding]:
    command, log = (context.config.case_command or "").replace("{case}", shlex.quote(case)), RunLog()
    sides = [
        replace(side, benchmark=command, log=log, time_limit=seconds)
        for side in (context.candidate, context.parent)
    ]
    model = Baseline(noisy=True, kind=context.baseline.kind)
    with context.blaming_parent():
        replace(sides[1], retries=False).sample(OTHER_CASE, model)
    sides[0].time_limit = sides[1].time_limit = max(seconds, 10 * log.measurements[-1].seconds)
    runner = PairRunner(context, model, sides, OTHER_CASE)
    first = runner.pair(0)
    suspects = list(first.parent.tasks) or [""]
    question = Question(least=_LOSS, level=level / len(suspects), is_of_loss=True)
    for number in range(_MOST_PAIRS):
        runner.pair(number)
        gains = {name: _gains(context, runner.alone, name) for name in suspects}
        suspects = [name for name in suspects if _loss(gains[name]) > _LOSS]
        proven = [name for name in suspects if number > 1 and _is_proven(gains[name], question)]
        if proven or not suspects:
            break
    return [_held(name or case, gains[name]) for name in proven]


def _gains(context: StageContext, pairs: list[Pair], name: str) -> Gains:
    scores = (
        (ours.tasks.get(name, ours.score), theirs.tasks.get(name, theirs.score)) for ours, theirs in pairs
    )
    return Gains.of(scores, maximize=context.objective.maximize)


def _loss(gains: Gains) -> float:
    return -(gains.fraction(median(gains.values)) or 0)


def _is_proven(gains: Gains, question: Question) -> bool:
    return decide_once(gains, question, _DESIGN) is Answer.YES


def _held(name: str, gains: Gains) -> Finding:
    said = f"the case {name}, which the benchmark leaves out, got {_loss(gains):.0%} worse"
    return Finding(OTHER_CASES, State.HELD, said, subject=name)
