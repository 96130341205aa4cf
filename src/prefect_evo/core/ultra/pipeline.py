"""Decompose, solve, verify and refine, synthesize. No attempt waits for another until the synthesis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import get_args

from prefect_evo.core.config.schema import Angle
from prefect_evo.core.errors import Failure, PevoError
from prefect_evo.core.models.question import as_data
from prefect_evo.core.models.tally import Tally
from prefect_evo.core.process.supervisor import current_supervisor
from prefect_evo.core.progress import progress
from prefect_evo.core.prompts import prompt
from prefect_evo.core.text import count, one_line
from prefect_evo.core.ultra.critique import approves
from prefect_evo.core.ultra.fanning import fan_out
from prefect_evo.core.ultra.records import Terms, Turn, UltraConfig, UltraResult, UltraStage, Work
from prefect_evo.core.ultra.workshop import Workshop
from prefect_evo.hooks.secrets import mask

_LONGEST_QUOTE = 20_000


@dataclass(frozen=True)
class Candidate:
    work: Work
    critique: str = ""
    approved: bool = False


def angles_of(config: UltraConfig) -> list[str]:
    return list(dict.fromkeys(config.angles)) or list(get_args(Angle)[: config.breadth])


class Pipeline:
    def __init__(
        self,
        task: str,
        config: UltraConfig,
        terms: Terms,
        perform: Callable[[Turn], Work],
        workshop: Workshop | None,
        on_stage: Callable[[UltraStage], None] | None = None,
    ) -> None:
        """`perform` raises a `Failure` or a `PevoError` if the agent failed."""
        self._task, self._config, self._terms = task, config, terms
        self._perform, self._workshop, self._on_stage = perform, workshop, on_stage
        self._base = workshop.base if workshop else None
        self._context = workshop.briefing() if workshop else {}
        self._stages: list[tuple[int, UltraStage]] = []
        self._errors: list[Failure | PevoError] = []

    def run(self) -> UltraResult:
        """Raises a `PevoError` if no solver got anywhere."""
        if plan := self._turn("decompose", "plan", prompt("ultra-planner"), self._context, seat=-1):
            self._context = {**self._context, "Plan": plan.text}
        elif isinstance(self._errors[-1], PevoError):  # Such as a bad key.
            raise self._errors[-1]
        angles = angles_of(self._config)
        attempts = fan_out(lambda seated: self._attempt(*seated), enumerate(angles), self._config.max_workers)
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
        return UltraResult(
            self._task,
            final.text or "The agent changed files, and said nothing.",
            [stage for _, stage in sorted(self._stages, key=lambda entry: entry[0])],
            self._config,
            chosen=final.label,
            commit=final.commit if final.diff else None,
            passed=final.check.passed,
            broke_gates=self._breaks(final),
            caveats=caveats,
            **self._terms.tally.view(),
        )

    def _attempt(self, seat: int, angle: str) -> Candidate | None:
        """The last round's critique goes to the synthesis."""
        role, rounds = prompt("ultra-solver", angle=angle, files=bool(self._base)), self._config.rounds
        if not (work := self._turn("solve", angle, role, self._context, seat, self._base)):
            return None
        for number in range(1, rounds + 1):
            label = f"{angle} (round {number})" if rounds > 1 else angle
            critique = self._turn("verify", label, prompt("ultra-critic"), _shown("Candidate", work), seat)
            if not critique:
                break
            approved = approves(critique.text) and not self._breaks(work)
            if approved or number == rounds:
                return Candidate(work, critique.text, approved)
            sections = {**self._context, **_shown("Your earlier attempt", work), "Critique": critique.text}
            refined = self._turn("solve", f"{angle} (refine {number})", role, sections, seat, work.commit)
            if not refined or refined.rank < work.rank:
                return Candidate(work, critique.text)
            work = refined
        return Candidate(work)

    def _synthesize(self, candidates: list[Candidate], best: Work, seat: int) -> Work | None:
        sections: dict[str, str] = {}
        for candidate in candidates:
            title = f"Candidate {candidate.work.label}"
            sections |= _shown(title, candidate.work) | {f"{title}: critique": candidate.critique}
        role = prompt("ultra-synthesizer", start=best.label if best.commit else None)
        return self._turn("synthesize", "final", role, sections, seat, best.commit)

    def _breaks(self, work: Work) -> bool:
        workshop = self._workshop
        return bool(workshop and work.check.passed is False and work.check.merit < workshop.before.merit)

    def _turn(
        self, name: str, label: str, role: str, sections: dict[str, str], seat: int, start: str | None = None
    ) -> Work | None:
        current_supervisor().raise_if_stopped()
        data = as_data({title: _clipped(text) for title, text in sections.items() if text})
        terms = replace(self._terms, tally=Tally(self._terms.tally.add))
        turn = Turn(name, label, role, mask(f"## Task\n\n{self._task}\n\n{data}".strip()), terms, seat, start)
        progress.info(f"{name:<10}  {label}: started")
        try:
            work = self._perform(turn)
            passed = work.check.passed if work.diff else None
            stage = UltraStage(name, label, work.text, commit=work.commit, passed=passed)
        except (Failure, PevoError) as error:
            self._errors.append(error)
            work, stage = None, UltraStage(name, label, f"ERROR: {error}", failed=True)
        stage = replace(stage, **terms.tally.view())
        gates = {None: "", True: "passes the gates. ", False: "fails the gates. "}[stage.passed]
        progress.info(f"{name:<10}  {label}: {gates}{one_line(stage.output, 100) or 'done'}")
        self._stages.append((seat, stage))
        if self._on_stage:
            self._on_stage(stage)
        return work

    def _total_failure(self, solvers: int) -> PevoError:
        last = self._errors[-1]
        logs = f"see that the agent works, then try again. Any logs are in {self._terms.logs}"
        cause, fix = (last.cause, last.fix) if isinstance(last, PevoError) else (last.reason, logs)
        return PevoError(f"No answer: {count(solvers, 'solver')} tried and failed. The last: {cause}", fix)


def _shown(title: str, work: Work) -> dict[str, str]:
    diff = work.diff or ("No file was changed." if work.commit else "")
    return {f"{title}: answer": work.text, f"{title}: diff": diff, f"{title}: gates": work.check.report}


def _clipped(text: str) -> str:
    left = len(text) - _LONGEST_QUOTE
    return text if left <= 0 else f"{text[:_LONGEST_QUOTE]}\n[{count(left, 'more character')} not shown]"
