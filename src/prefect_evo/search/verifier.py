"""The verifier: a model that reads a would-be win. It can veto one or show a fault, and never grant one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from prefect_evo.budget.pool import Account
from prefect_evo.coding_agents.base import Agent
from prefect_evo.coding_agents.question import Question, as_data, rulings
from prefect_evo.coding_agents.readable_copy import ReadableCopy, readable_copy
from prefect_evo.errors import AgentFailure
from prefect_evo.evaluation.pipeline import COUNTER_EXAMPLE
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, StageResult
from prefect_evo.execution.executor import Executor
from prefect_evo.findings import Finding, State
from prefect_evo.outcome import Outcome
from prefect_evo.process.waits import role
from prefect_evo.progress import progress
from prefect_evo.prompts import prompt
from prefect_evo.scope import Scope
from prefect_evo.search.context import RunContext
from prefect_evo.search.sources import benchmark_source
from prefect_evo.search.written_probes import Script
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import one_line, tail
from prefect_evo.workspace.files import emptied

VERIFIER_PART = 60_000
"""The verifier reads a longer diff in parts, so that padding hides nothing."""
MOST_PARTS = 5
MOST_TURNS = 2
VERIFIER = "verifier"
NO_VERIFIER = Finding(VERIFIER, State.NOT_RUN, "no model is set to be the verifier of its diff", unset=True)
_UNCLEAR = "That gave no verdict. Answer with one line: `PASS`, or `REJECT: ` and the reason."
_CLAIM = re.compile(r"^\W*COUNTER.?EXAMPLE\b[^\w\n]*(.*)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Verification:
    """One reading of the change from a request's parent to its candidate."""

    agent: Agent
    study: Study
    scope: Scope
    executor: Executor
    request: EvaluationRequest
    spend: Account

    def run(self, hypothesis: str, reason: str, caveats: Sequence[str]) -> StageResult:
        """A veto, a pass, or else a finding that holds the win. Each part of a long diff is read."""
        spec, (parent, commit) = self.request.spec, self.request.commits
        diff = spec.repo.diff(parent, commit, "--unified=10").decode(errors="replace")
        facts = {
            "Objective": spec.config.aim,
            "Benchmark": benchmark_source(spec, self.scope, parent),
            "Hypothesis": hypothesis,
            "Measured": "\n".join([reason, *caveats]),
        }
        parts = [diff[start : start + VERIFIER_PART] for start in range(0, len(diff), VERIFIER_PART)]
        doubts, token = list[Finding](), role.set(VERIFIER)
        try:
            with readable_copy(spec, self.scope, commit) as copy:
                for number, part in enumerate(parts[:MOST_PARTS], 1):
                    title = f"Diff, cut into parts: number {number}" if parts[1:] else "Diff"
                    result = self._read(as_data({**facts, title: part}), copy)
                    if not result.passed:
                        return result
                    doubts += result.findings
        except AgentFailure as failure:
            doubts.append(self._finding(State.HELD, f"the verifier did not read it, because {failure}"))
        finally:
            role.reset(token)
        if parts[MOST_PARTS:]:
            too_long = self._finding(State.HELD, "the verifier read only the start of its diff")
            doubts.append(replace(too_long, subject=f"{too_long.subject}: its length"))
        passed = self._finding(State.PASSED, "the verifier passed it")
        return StageResult(findings=list(dict.fromkeys(doubts)) or [passed])

    def _read(self, text: str, copy: ReadableCopy) -> StageResult:
        """The verdict on one part. An unclear answer, or a script that shows nothing, gets one more turn."""
        config, history = self.request.spec.config, list[tuple[str, str]]()
        keeps = self.request.calibration.benchmark.should_keep_behaviour(config)
        duty = prompt("verifier") + (f"\n{prompt('verifier-behaviour')}" if keeps else "")
        log, search = self.request.logs / "verifier.log", config.search
        for _ in range(MOST_TURNS):
            question = Question(duty, text, log, search.agent_timeout, self.spend, effort=search.effort)
            answer = self.agent.ask(replace(question, history=[*history], repository=copy))
            history.append((text, answer))
            claim, script = _CLAIM.search(answer), Script.in_answer(answer)
            verdicts = rulings(answer[: claim.start()] if claim and script else answer)
            for why in (why for passed, why in verdicts if not passed):
                reason = f"the verifier rejected it: {one_line(why, 400) or 'no reason given'}"
                return StageResult(Outcome.VETOED, reason, findings=[self._finding(State.FAILED, reason)])
            if keeps and claim and script:
                found = self._try(script)
                if found.outcome is Outcome.BEHAVIOUR_CHANGED:
                    progress.info(f"The verifier's counter-example is now a probe: {script.save(self.study)}")
                    reason = f"{found.reason}: {one_line(claim[1], 200)}".rstrip(": ")
                    return replace(found.verdict, reason=reason)
                failed = f"the verifier doubts it, but its script failed: {one_line(claim[1])}"
                doubt = "" if found.probed_lines else failed
                text = self._reply_to_script(found)
            elif verdicts:
                return StageResult()
            else:
                doubt, text = f"the verifier gave no clear verdict on it: {one_line(answer, 200)}", _UNCLEAR
        return StageResult(findings=[self._finding(State.HELD, doubt.rstrip(": "))] if doubt else [])

    def _reply_to_script(self, found: Evaluation) -> str:
        logs = sorted((self.request.logs / "counter-example").glob("probe.*.log"))
        output = "\n".join(f"{log.name}:\n{tail(log.read_text(errors='replace'), 1500)}" for log in logs[:4])
        how = "printed the same on both versions" if found.probed_lines else "must run on the old code"
        return f"{as_data({'Its output': output})}\n\nYour script {how}. Answer again."

    def _finding(self, state: State, text: str) -> Finding:
        step = self.request.candidate.id
        return Finding(VERIFIER, state, text, subject=step, step=step)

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


def verification_of(context: RunContext, experiment: Experiment, verifier: Agent) -> Verification:
    scope = context.scope(context.study.get(experiment.parent))
    spend = context.account(experiment.id).part(verifies=True)
    return Verification(verifier, context.study, scope, context.executor, context.request(experiment), spend)
