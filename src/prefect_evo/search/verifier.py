"""The verifier: a model that reads a would-be win. It can veto one or show a fault, and never grant one."""

import re
from dataclasses import dataclass, replace

from prefect_evo.coding_agents.base import Agent
from prefect_evo.coding_agents.question import Question, Spender, as_data, rulings
from prefect_evo.coding_agents.readable_copy import ReadableCopy, readable_copy
from prefect_evo.errors import AgentFailure
from prefect_evo.evaluation.pipeline import COUNTER_EXAMPLE
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, StageResult
from prefect_evo.execution.executor import Executor
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.prompts import prompt
from prefect_evo.scope import Scope
from prefect_evo.search.benchmark_source import benchmark_source
from prefect_evo.search.written_probes import Script, should_keep_behaviour
from prefect_evo.study.store import Study
from prefect_evo.text import one_line, tail
from prefect_evo.workspace.files import emptied

VERIFIER_PART = 60_000
"""The verifier reads a longer diff in parts, so that padding hides nothing."""
MOST_PARTS = 5
MOST_SCRIPTS = 2
_CLAIM = re.compile(r"^\W*COUNTER.?EXAMPLE\b[^\w\n]*(.*)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Verification:
    """One reading of the change from a request's parent to its candidate."""

    agent: Agent
    study: Study
    scope: Scope
    executor: Executor
    request: EvaluationRequest
    spend: Spender

    def run(self, hypothesis: str, evaluation: Evaluation) -> StageResult:
        spec, (parent, commit) = self.request.spec, self.request.commits
        diff = spec.repo.diff(parent, commit, "--unified=10").decode(errors="replace")
        facts = {
            "Objective": spec.config.aim,
            "Benchmark": benchmark_source(spec, self.scope, parent),
            "Hypothesis": hypothesis,
            "Measured": "\n".join([evaluation.reason, *evaluation.caveats]),
        }
        caveats = ["the verifier read only the start of its diff"] * (len(diff) > VERIFIER_PART * MOST_PARTS)
        is_long = len(diff) > VERIFIER_PART
        with readable_copy(spec, self.scope, commit) as copy:
            for start in range(0, min(len(diff), VERIFIER_PART * MOST_PARTS), VERIFIER_PART):
                title = "Diff" + f", cut into parts: number {start // VERIFIER_PART + 1}" * is_long
                try:
                    result = self._read(as_data({**facts, title: diff[start : start + VERIFIER_PART]}), copy)
                except AgentFailure as failure:
                    return StageResult(caveats=[f"the verifier did not read it, because {failure}"])
                if result.caveats or not result.passed:
                    return result
        return StageResult(caveats=caveats)

    def _read(self, text: str, copy: ReadableCopy) -> StageResult:
        config, history = self.request.spec.config, list[tuple[str, str]]()
        keeps = should_keep_behaviour(config, self.request.calibration.benchmark)
        role = prompt("verifier") + (f"\n{prompt('verifier-behaviour')}" if keeps else "")
        limits = self.request.logs / "verifier.log", config.search.agent_timeout, self.spend
        for _ in range(MOST_SCRIPTS):
            answer = self.agent.ask(
                Question(
                    role, text, *limits, history=[*history], effort=config.search.effort, repository=copy
                )
            )
            claim, script = _CLAIM.search(answer), Script.in_answer(answer)
            verdicts = rulings(answer[: claim.start()] if claim and script else answer)
            for why in (why for passed, why in verdicts if not passed):
                reason = f"the verifier rejected it: {one_line(why, 400) or 'no reason given'}"
                return StageResult(Outcome.VETOED, reason)
            if not (keeps and claim and script):
                return StageResult(caveats=["the verifier gave no verdict on it"] * (not verdicts))
            found = self._try(script)
            if found.outcome is Outcome.BEHAVIOUR_CHANGED:
                progress.info(f"The verifier's counter-example is now a probe: {script.save(self.study)}")
                return replace(
                    found.verdict, reason=f"{found.reason}: {one_line(claim[1], 200)}".rstrip(": ")
                )
            history.append((text, answer))
            doubt = one_line(claim[1])
            logs = sorted((self.request.logs / "counter-example").glob("probe.*.log"))
            output = "\n".join(
                f"{log.name}:\n{tail(log.read_text(errors='replace'), 1500)}" for log in logs[:4]
            )
            how = "printed the same on both versions" if found.probed_lines else "must run on the old code"
            text = f"{as_data({'Its output': output})}\n\nYour script {how}. Answer again."
        if found.probed_lines:
            return StageResult()
        return StageResult(caveats=[f"the verifier doubts it, but its script failed: {doubt}"])

    def _try(self, script: Script) -> Evaluation:
        spec = self.request.spec
        request = self.request.but(
            spec=replace(spec, config=spec.config.model_copy(update={"probe": None})),
            stages=COUNTER_EXAMPLE,
            probes=(script.as_probe(spec.config, "the verifier's counter-example"),),
            logs=emptied(self.request.logs / "counter-example"),
            resume_key="",
        )
        return self.executor.evaluate(request)
