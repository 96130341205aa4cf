"""The ideator role: it reads across experiments, and deals out hypotheses that differ from each other."""

import re
import threading
from collections.abc import Iterable
from dataclasses import replace

from prefect_evo.coding_agents.base import Agent
from prefect_evo.coding_agents.excerpts import excerpts
from prefect_evo.coding_agents.question import as_data
from prefect_evo.coding_agents.readable_copy import readable_copy
from prefect_evo.errors import AgentFailure
from prefect_evo.outcome import Status
from prefect_evo.progress import progress
from prefect_evo.search.brief import write_brief
from prefect_evo.search.context import RunContext
from prefect_evo.search.stopping import StopRules
from prefect_evo.study.records import Experiment, Kind
from prefect_evo.text import count, one_line

PLATEAU = 3
"""Unless it is turned on or off, it is asked after this many experiments without a new best."""
BATCH = 5
_ALIKE = 0.8
_ITEM = re.compile(r"^(?:[-*\u2022]|\d+[.)]) +(\S.*)", re.M)


class Ideator:
    def __init__(self, agent: Agent, rules: StopRules) -> None:
        self._agent, self._rules = agent, rules
        self._pool: list[str] = []
        self._best = ""
        self._quiet_until = 0
        self._asking = threading.Lock()

    def is_due(self, context: RunContext, experiment: Experiment) -> bool:
        fresh = experiment.kind is Kind.EDIT and not experiment.hypothesis and experiment.attempt == 1
        return fresh and bool(context.config.llm.ideator or self._rules.since_best >= PLATEAU)

    def take(self, context: RunContext, experiment: Experiment) -> str:
        """Take an unused idea as the hypothesis. There is none while another caller asks the model."""
        if not self._asking.acquire(timeout=0.1):
            return ""
        try:
            if self._best != (best := context.study.best().id):  # They were meant for other code.
                self._best, self._pool = best, []
            if not self._pool and experiment.number >= self._quiet_until and context.may_spend():
                self._pool = self._ask(context, experiment)
                self._quiet_until = 0 if self._pool else experiment.number + BATCH
            idea = self._pool.pop(0) if self._pool else ""
        finally:
            self._asking.release()
        return idea and context.study.update(experiment, hypothesis=idea).hypothesis

    def _ask(self, context: RunContext, experiment: Experiment) -> list[str]:
        study, config, parent = context.study, context.config, context.study.get(experiment.parent)
        wanted, scope = max(BATCH, min(config.search.parallel, 20)), context.scope(parent)
        brief = write_brief(study, config, parent, None, context.rng("ideas", experiment.id), toolset="own")
        code = excerpts(study.repo, parent.sha, scope.visible(scope.editable_files), brief)
        request = f"{as_data({'Brief': brief, 'Code': code})}\n\nGive {count(wanted, 'idea')}."
        log = study.evidence_dir(experiment.id, 1) / "ideator.log"
        question = context.question("ideator", request, log, "ideator")
        try:
            with readable_copy(context.spec, scope, parent.sha) as copy:
                answer = self._agent.ask(replace(question, give_up=lambda: True, repository=copy))
        except AgentFailure as failure:
            progress.warning(f"Agents go on with their own ideas: the ideator gave none, because {failure}")
            return []
        tried = study.recent(set(Status) - {Status.INTERRUPTED}, 500, having="hypothesis")
        return distinct(_ITEM.findall(answer), (one.hypothesis for one in tried))[:wanted]


def distinct(ideas: Iterable[str], tried: Iterable[str]) -> list[str]:
    """Those that do not say, in nearly the same words, what an earlier one says."""
    seen, new = [_words(text) for text in tried], []
    for idea in (one_line(idea, 500) for idea in ideas):
        words = _words(idea)
        if words and all(len(words & other) < _ALIKE * len(words | other) for other in seen):
            seen.append(words)
            new.append(idea)
    return new


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
