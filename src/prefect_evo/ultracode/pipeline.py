"""Decompose, solve, verify and refine, synthesize. No attempt waits for another until the synthesis."""

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import get_args

from prefect_evo.budget.cost import RAISE_BUDGET
from prefect_evo.coding_agents.question import as_data
from prefect_evo.config.schema import Angle
from prefect_evo.errors import BudgetSpent, Failure, PevoError
from prefect_evo.hooks.secrets import mask
from prefect_evo.process.fan_out import fan_out
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.progress import progress
from prefect_evo.prompts import prompt
from prefect_evo.text import count, one_line
from prefect_evo.ultracode.records import AgentCall, Limits, UltraConfig, UltraResult, UltraStage, Work
from prefect_evo.ultracode.solver_env import SolverEnv

_LONGEST_QUOTE = 20_000


@dataclass(frozen=True)
class Attempt:
    work: Work
    critique: str = ""
    approved: bool = False


class Pipeline:
    def __init__(
        self,
        task: str,
        config: UltraConfig,
        limits: Limits,
        perform: Callable[[AgentCall], Work],
        env: SolverEnv | None,
        on_stage: Callable[[UltraStage], None] | None = None,
    ) -> None:
        """`perform` raises a `Failure` or a `PevoError` if the agent failed."""
        self._task, self._config, self._limits = task, config, limits
        self._perform, self._env, self._on_stage = perform, env, on_stage
        self._base = env.base if env else None
        self._context = env.briefing() if env else {}
        self._stages: list[tuple[int, UltraStage]] = []
        self._errors: list[Failure | PevoError] = []

    def run(self) -> UltraResult:
        """Run all stages. Raises a `PevoError` if no solver got anywhere."""
        if plan := self._call("decompose", "plan", prompt("ultra-planner"), self._context, index=-1):
            self._context = {**self._context, "Plan": plan.text}
        elif isinstance(self._errors[-1], PevoError):  # Such as a bad key.
            raise self._errors[-1]
        config = self._config
        angles = list(dict.fromkeys(config.angles or get_args(Angle)[: config.breadth]))
        attempts = fan_out(lambda indexed: self._attempt(*indexed), enumerate(angles), config.max_workers)
        if not (candidates := [candidate for candidate in attempts if candidate]):
            raise self._total_failure(len(angles))
        best = max(candidates, key=lambda one: (one.work.rank, one.approved)).work
        final = self._synthesize(candidates, best, len(angles))
        caveats = []
        if not final or final.rank < best.rank:
            why = "did worse" if final else "failed"
            final, caveats = best, [f"The synthesis {why}, so this is the best candidate: {best.label}."]
        if lost := len(angles) - len(candidates):
            caveats.append(f"{lost} of {count(len(angles), 'solver')} failed.")
        if final.is_cut_short or any(isinstance(one, BudgetSpent) for one in self._errors):
            caveats.append(f"The budget cut it short. To go further, {RAISE_BUDGET}")
        result = UltraResult(
            self._task,
            final.text or "The agent changed files, and said nothing.",
            [stage for _, stage in sorted(self._stages, key=lambda entry: entry[0])],
            self._config,
            chosen=final.label,
            commit=final.commit if final.diff else None,
            passed=final.check.passed,
            broke_gates=self._breaks(final),
            caveats=caveats,
            **self._limits.account.total.view(),
        )
        if self._env:
            self._env.deliver(result)
        return result

    def _attempt(self, index: int, angle: str) -> Attempt | None:
        """The last round's critique goes to the synthesis."""
        role, rounds = prompt("ultra-solver", angle=angle, files=bool(self._base)), self._config.rounds
        if not (work := self._call("solve", angle, role, self._context, index, self._base)):
            return None
        for number in range(1, rounds + 1):
            label = f"{angle} (round {number})" if rounds > 1 else angle
            critique = self._call("verify", label, prompt("ultra-critic"), _shown("Candidate", work), index)
            if not critique:
                break
            approved = approves(critique.text) and not self._breaks(work)
            if approved or number == rounds:
                return Attempt(work, critique.text, approved)
            sections = {**self._context, **_shown("Your earlier attempt", work), "Critique": critique.text}
            refined = self._call("solve", f"{angle} (refine {number})", role, sections, index, work.commit)
            if not refined or refined.rank < work.rank:
                return Attempt(work, critique.text)
            work = refined
        return Attempt(work)

    def _synthesize(self, candidates: list[Attempt], best: Work, index: int) -> Work | None:
        sections: dict[str, str] = {}
        for candidate in candidates:
            title = f"Candidate {candidate.work.label}"
            sections |= _shown(title, candidate.work) | {f"{title}: critique": candidate.critique}
        role = prompt("ultra-synthesizer", start=best.label if best.commit else None)
        return self._call("synthesize", "final", role, sections, index, best.commit)

    def _breaks(self, work: Work) -> bool:
        env = self._env
        return bool(env and work.check.passed is False and work.check.merit < env.before.merit)

    def _call(
        self, name: str, label: str, role: str, sections: dict[str, str], index: int, start: str | None = None
    ) -> Work | None:
        current_supervisor().raise_if_stopped()
        data = as_data({title: _clipped(text) for title, text in sections.items() if text})
        limits = replace(self._limits, account=self._limits.account.part())
        request = mask(f"## Task\n\n{self._task}\n\n{data}".strip())
        call = AgentCall(name, label, role, request, limits, index, start)
        progress.info(f"{name:<10}  {label}: started")
        try:
            work = self._perform(call)
            passed = work.check.passed if work.diff else None
            stage = UltraStage(name, label, work.text, commit=work.commit, passed=passed)
        except (Failure, PevoError) as error:
            self._errors.append(error)
            work, stage = None, UltraStage(name, label, f"ERROR: {error}", failed=True)
        stage = replace(stage, **limits.account.total.view())
        gates = {None: "", True: "passes the gates. ", False: "fails the gates. "}[stage.passed]
        progress.info(f"{name:<10}  {label}: {gates}{one_line(stage.output, 100) or 'done'}")
        self._stages.append((index, stage))
        if self._on_stage:
            self._on_stage(stage)
        return work

    def _total_failure(self, solvers: int) -> PevoError:
        last = self._errors[-1]
        if isinstance(last, BudgetSpent):
            return PevoError("No answer: the budget was spent before a solver had one.", RAISE_BUDGET)
        logs = f"see that the agent works, then try again. Any logs are in {self._limits.logs}"
        cause, fix = (last.cause, last.fix) if isinstance(last, PevoError) else (last.reason, logs)
        return PevoError(f"No answer: {count(solvers, 'solver')} tried and failed. The last: {cause}", fix)


def _shown(title: str, work: Work) -> dict[str, str]:
    diff = work.diff or ("No file was changed." if work.commit else "")
    return {f"{title}: answer": work.text, f"{title}: diff": diff, f"{title}: gates": work.check.report}


def _clipped(text: str) -> str:
    left = len(text) - _LONGEST_QUOTE
    return text if left <= 0 else f"{text[:_LONGEST_QUOTE]}\n[{count(left, 'more character')} not shown]"


_APPROVAL = re.compile(r"\W*(verdict\W*)?approved?([\W_]*$|[*_]*\s*[.:!\u2013\u2014-]\s)", re.I)
_OBJECTION = re.compile(r"^\W*(verdict\W*)?(revise|reject)", re.I | re.M)


def approves(answer: str) -> bool:
    """A verdict in JSON, or the word APPROVE as the first or the last line. A mention of it is not enough."""
    with contextlib.suppress(ValueError):
        fields = json.loads(answer[answer.index("{") : answer.rindex("}") + 1].lower())
        for key in ("verdict", "approved", "approve"):
            if key in fields:
                return fields[key] in (True, "approve", "approved")
    lines = answer.strip().splitlines() or [""]
    return any(_APPROVAL.match(line) for line in (lines[0], lines[-1])) and not _OBJECTION.search(answer)
