"""Where a run's time went, in words and as a table."""

from prefect_evo.report.sections import Cell, Section, number
from prefect_evo.text import duration
from prefect_evo.timesheet import TimeSpent, Work

_NAMES: dict[str, str] = {
    Work.AGENTS: "agents and models",
    Work.GATES: "gates",
    Work.TIMING: "benchmark runs",
    Work.CHECKS: "other checks",
    Work.BASELINE: "the baseline",
    Work.SETUP: "set-up",
    Work.CLUSTER: "measuring on the cluster",
    Work.WAITING: "waiting for other runs",
    Work.PAUSED: "pauses and usage limits",
    Work.PEVO: "pevo's own work",
}
_HOW_COUNTED = (
    "Steps that were under way together share each second evenly, so the parts add up to the run. "
    "An agent's own tries count as its time, and pevo's own is that in which nothing else was under way, "
    "such as the start of Prefect."
)


def time_lines(spent: TimeSpent | None) -> list[str]:
    """For `pevo status`, which leaves out what took under a hundredth."""
    if not (spent and (parts := _parts(spent))):
        return []
    shares = ", ".join(f"{name} {share:.0%}" for name, _, share in parts if share >= 0.01)
    return [f"Time: {_total(spent)} in the latest run: {shares}", *_agents_lines(spent)]


def time_section(spent: TimeSpent | None) -> Section | None:
    if not (spent and (parts := _parts(spent))):
        return None
    rows = []
    for name, seconds, share in parts:
        taken = duration(seconds) if seconds >= 1 else "under 1 second"
        rows.append([Cell(name), number(seconds, taken), number(share, f"{share:.0%}")])
    lines = [f"The latest run: {_total(spent)}.", *_agents_lines(spent), _HOW_COUNTED]
    return Section("Where the time went", lines, ["Work", "Time", "Share"], rows)


def _parts(spent: TimeSpent) -> list[tuple[str, float, float]]:
    """Each kind of work with its seconds and its share, the largest first."""
    total, ranked = sum(spent["seconds"].values()), sorted(spent["seconds"].items(), key=lambda one: -one[1])
    return [(_NAMES.get(work, work), seconds, seconds / total) for work, seconds in ranked if seconds]


def _total(spent: TimeSpent) -> str:
    return duration(max(1, sum(spent["seconds"].values())))


def _agents_lines(spent: TimeSpent) -> list[str]:
    if not spent["search"]:
        return []
    share = spent["agents_at_work"] / spent["search"]
    said = "under 1%" if 0 < share < 0.01 else f"{share:.0%}"
    return [f"At least one agent was at work for {said} of the search."]
