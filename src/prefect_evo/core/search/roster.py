"""Which of a run's agents gets the next experiment."""

import random
import re
import statistics
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prefect_evo.core.errors import AgentFailure, PevoError, UsageLimit
from prefect_evo.core.hosts.limits import LONGEST_PAUSE, PATIENCE
from prefect_evo.core.progress import progress
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import one_line

SAME_FAILURES = 3
"""An agent that fails this often in a row, in the same way, leaves the run."""
WINDOW = 50
"""How many of an agent's latest experiments count: wins grow rarer as a search goes on."""
OVERHEAD = 0.25
"""What an experiment costs whoever proposes it, as a share of the agents' average cost."""

_LATEST = f"""
    SELECT count(*), total(status = 'kept'), count(finished_at), json_group_array(id) FROM (
        SELECT * FROM experiments WHERE study = :study AND agent = :agent AND status != 'interrupted'
        ORDER BY number DESC LIMIT {WINDOW}
    )"""


@dataclass(frozen=True)
class Record:
    started: int
    finished: int
    wins: int
    tokens: float | None
    dollars: float | None
    """For one experiment. None where unknown."""


def draw(records: Mapping[str, Record], rng: random.Random) -> str:
    """Thompson sampling on wins for the money. Each agent has one try first."""
    for agent, record in records.items():
        if not record.started:
            return agent
    costs = _relative_costs(records)
    return max(
        records,
        key=lambda agent: (
            rng.betavariate(1 + records[agent].wins, 1 + records[agent].finished - records[agent].wins)
            / (OVERHEAD + costs.get(agent, 1))
        ),
    )


def _relative_costs(records: Mapping[str, Record]) -> dict[str, float]:
    """In dollars if all who spend have a price, else in tokens. 1 is the average of those who spend."""
    known = {agent: record for agent, record in records.items() if record.tokens is not None}
    priced = all(record.dollars is not None for record in known.values())
    costs = {agent: (record.dollars if priced else record.tokens) or 0 for agent, record in known.items()}
    average = statistics.fmean([cost for cost in costs.values() if cost] or [1])
    return {agent: cost / average for agent, cost in costs.items()}


class Roster:
    def __init__(self, study: Study, agents: Sequence[str], metered: Sequence[str]) -> None:
        """Agents go by their labels. What those in `metered` spend is recorded."""
        self._study = study
        self._metered = metered
        self._failures: dict[str, list[str]] = {agent: [] for agent in agents}
        self._rests_until = dict.fromkeys(agents, 0.0)
        self._lock = threading.RLock()

    def choose(self, rng: random.Random) -> str:
        """If all are at a usage limit, the one whose limit ends first."""
        with self._lock:
            ready = self._ready() or [min(self._failures, key=self._rests_until.__getitem__)]
        return ready[0] if len(ready) == 1 else draw({agent: self._record(agent) for agent in ready}, rng)

    def any_ready(self, among: Sequence[str]) -> str | None:
        return next((agent for agent in self._ready() if agent in among), None)

    def has_relief_for(self, agent: str) -> bool:
        return any(other != agent for other in self._ready())

    def note(self, agent: str, failure: AgentFailure | None) -> None:
        """Count how an agent's own process ended. Raises a `PevoError` once no agent is left."""
        with self._lock:
            if agent not in self._failures:
                return
            if isinstance(failure, UsageLimit):
                self._rests_until[agent] = failure.ends(LONGEST_PAUSE)
                if self._rests_until[agent] > time.time() + PATIENCE:
                    self._retire(agent, f"{failure} That lasts for over a day.", "wait for its end.")
                return
            latest = self._failures[agent]
            # Ids and times vary.
            latest[:] = (
                [*latest[1 - SAME_FAILURES :], re.sub(r"\S*\d\S*", "", failure.reason)] if failure else []
            )
            if latest and latest == latest[:1] * SAME_FAILURES:
                self._retire(
                    agent,
                    f"The agent failed {SAME_FAILURES} times in a row in the same way: {failure}",
                    "see that it is installed, logged in and has time enough (agent_timeout); "
                    "pevo logs EXPERIMENT shows its output.",
                )

    def _retire(self, agent: str, cause: str, fix: str) -> None:
        if len(self._failures) == 1:
            raise PevoError(cause, f"{fix} Then run pevo optimize again.")
        del self._failures[agent]
        progress.warning(f"The run goes on without {one_line(agent, 80)}. {cause}")

    def _ready(self) -> list[str]:
        with self._lock:
            return [agent for agent in self._failures if self._rests_until[agent] <= time.time()]

    def _record(self, agent: str) -> Record:
        started, wins, finished, ids = self._study.db.query(_LATEST, agent=agent)[0]
        if not (finished and agent in self._metered):
            return Record(started, finished, int(wins), None, None)
        where = "experiment IN (SELECT value FROM json_each(:ids))"
        tokens, dollars = self._study.spent(where, ids=ids)
        return Record(started, finished, int(wins), tokens / finished, dollars and dollars / finished)
