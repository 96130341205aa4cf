"""The stages of ultracode. They differ only in their prompts, so one function makes the four tasks."""

from prefect_evo.core.ultra.records import Turn, Work
from prefect_evo.core.ultra.workshop import Team, Workshop, perform
from prefect_evo.tasks.step import step

_TASKS = {
    name: step(name, f"{name} {{turn.label}}")(perform)
    for name in ("decompose", "solve", "verify", "synthesize")
}


def run_stage(team: Team, workshop: Workshop | None, turn: Turn) -> Work:
    return _TASKS[turn.stage](team, workshop, turn)
