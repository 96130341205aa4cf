"""The ideator role: it reads across experiments, and deals out hypotheses that differ from each other."""

import functools
import re
import threading
from collections.abc import Iterable

from prefect_evo.core.errors import AgentFailure
from prefect_evo.core.models.excerpts import excerpts
from prefect_evo.core.models.question import Adviser, Question, as_data
from prefect_evo.core.progress import progress
from prefect_evo.core.prompts import prompt
from prefect_evo.core.search.brief import write_brief
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.text import count, one_line

PLATEAU = 3
"""Unless it is turned on or off, it is asked after this many experiments without a new best."""
BATCH = 5
_ALIKE = 0.8
_ITEM = re.compile(r"^(?:[-*\u2022]|\d+[.)]) +(\S.*)", re.M)


class Ideas:
    def __init__(self, adviser: Adviser) -> None:
        self._adviser = adviser
        self._pool: list[str] = []
        self._best = ""
        self._quiet_until = 0
        self._lock = threading.Lock()

    def take(self, run: LiveRun, experiment: Experiment) -> str:
        """An idea that nobody else has, or none. It is the hypothesis until the agent states its own."""
        if experiment.hypothesis or experiment.attempt > 1:
            return ""
        if not (run.config.llm.ideator or run.rules.since_best >= PLATEAU):
            return ""
        with self._lock:
            if self._best != (best := run.study.best().id):  # They were meant for other code.
                self._best, self._pool = best, []
            if not self._pool and experiment.number >= self._quiet_until and not run.rules.budget_spent():
                self._pool = self._ask(run, experiment)
                self._quiet_until = 0 if self._pool else experiment.number + BATCH
            if not self._pool:
                return ""
            return run.study.update(experiment, hypothesis=self._pool.pop(0)).hypothesis

    def _ask(self, run: LiveRun, experiment: Experiment) -> list[str]:
        study, parent = run.study, run.study.get(experiment.parent)
        wanted = max(BATCH, min(run.config.search.parallel, 20))
        brief = write_brief(
            study, run.config, parent, run.gates(parent), None, run.rng("ideas", experiment.id)
        )
        code = excerpts(study.repo, str(parent.commit), run.scope(parent).editable_files, brief)
        request = f"{as_data({'Brief': brief, 'Code': code})}\n\nGive {count(wanted, 'idea')}."
        log = study.evidence_dir(experiment.id, 1) / "ideator.log"
        terms = log, run.config.search.agent_timeout, functools.partial(run.spend, "ideator")
        try:
            answer = self._adviser(Question(prompt("ideator"), request, *terms, give_up=lambda: True))
        except AgentFailure as failure:
            progress.warning(f"Agents go on with their own ideas: the ideator gave none, because {failure}")
            return []
        tried = study.db.select(
            Experiment, "hypothesis != '' AND status != 'interrupted'", "number DESC", 500
        )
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
