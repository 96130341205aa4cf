"""How much of its limits a run has used."""

from typing import NamedTuple

from prefect_evo.report.format import dollars
from prefect_evo.study.records import Run
from prefect_evo.study.store import Study
from prefect_evo.text import count


class Limit(NamedTuple):
    used: float
    most: float
    text: str

    @property
    def share(self) -> float:
        return min(self.used / self.most, 1) if self.most else 1


def limits_of(study: Study, run: Run) -> list[Limit]:
    """Its experiments come first."""
    search, finished = run.settings["search"], study.finished_in(run.number)
    cap, spent, (runs, _) = run.cap, study.counted_in(run), study.benchmark_usage(run.number)
    planned = search["experiments"]
    limits = [Limit(finished, planned, f"{finished} of {count(planned, 'experiment')}")]
    tokens = cap.tokens or cap.in_tokens(spent)
    if cap.dollars and (spent.known_dollars or not cap.is_default):
        used = dollars(spent.known_dollars)
        if not spent.is_known:
            used = f"At least {used}" if spent.known_dollars else "An unknown part"
        limits.append(Limit(cap.dollars_of(spent), cap.dollars, f"{used} of {dollars(cap.dollars)}"))
    if tokens:
        limits.append(Limit(spent.tokens, tokens, f"{spent.tokens} of {count(tokens, 'token')}"))
    if most := search.get("max_benchmark_runs"):
        limits.append(Limit(runs, most, f"{runs} of {count(most, 'benchmark run')}"))
    return limits
