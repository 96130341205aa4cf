"""A score format, a strategy, an agent and a stage for prefect-evo."""

import re
from dataclasses import dataclass

from prefect_evo.api import Agent, Candidate, Case, EditRequest, Outcome, Search, StageContext, StageResult


def laps(output: str) -> list[Case]:
    """Read lines such as `lap parse took 12 ms`."""
    found = re.finditer(r"^lap (\w+) took ([\d.]+) (\w+)$", output, re.MULTILINE)
    return [Case(lap[1], float(lap[2]), lap[3], goal="min", line=lap[0]) for lap in found]


def least_tried(ranked: list[Candidate], settings: Search) -> dict[str, float]:
    """Build on the best of the experiments with the fewest children."""
    return {min(ranked, key=lambda candidate: candidate.children).id: 1.0}


@dataclass
class Halver(Agent):
    """Halves every whole number in one file: `--agent halver:PATH`."""

    path: str

    def edit(self, request: EditRequest) -> None:
        request.announce(f"Halve the numbers in {self.path}")
        file = request.folder / self.path
        file.write_text(re.sub(r"\d+", lambda number: str(int(number[0]) // 2), file.read_text()))


def no_zero(context: StageContext) -> StageResult:
    """Reject a win that sets a constant to zero."""
    found = context.candidate.run("git grep -n '= 0$'")
    return StageResult() if found.exit_code else StageResult(Outcome.VETOED, f"it has a zero: {found.output}")
