"""`pevo ultracode`."""

import sys
from argparse import Namespace
from pathlib import Path

from prefect_evo.cli.common import budget_from, emit
from prefect_evo.cli.flows import run_flow
from prefect_evo.cli.live import showing_progress
from prefect_evo.errors import Interrupted
from prefect_evo.text import decoded
from prefect_evo.ultracode.records import UltraResult, describe_result
from prefect_evo.ultracode.settings import LONGEST_TASK, ProjectContext, assign_roles, require_task


def ultracode(arguments: Namespace) -> int:
    task = arguments.task
    if task == "-":
        task = decoded(sys.stdin.buffer.read(8 * LONGEST_TASK))
    task, here = require_task(task), ProjectContext.of(Path.cwd())
    flags = {name: getattr(arguments, name) for name in ("breadth", "rounds", "mode", "cheap_fanout")}
    flags["gates"] = arguments.gate
    lead = here.lead(chosen_agent(arguments))
    timeout = assign_roles(here.preferences, lead, flags, timeout=arguments.agent_timeout).timeout
    flags |= {name: getattr(arguments, name) for name in ("solver_model", "synth_model", "confine")}
    flags |= budget_from(arguments)
    here.account(**budget_from(arguments))  # A bad budget is refused before Prefect loads.
    try:
        with showing_progress():
            view = run_flow(
                "ultracode", task=task, repo=str(here.root), agent=lead, agent_timeout=timeout, **flags
            )
    except (KeyboardInterrupt, Interrupted):
        print("Interrupted. No branch was made. The same command carries on from there.", file=sys.stderr)
        return 130
    result = UltraResult.from_view(view)
    emit(arguments, view, describe_result(result))
    return 3 if result.broke_gates else 0


def chosen_agent(arguments: Namespace) -> str | None:
    return arguments.agent or (arguments.model and f"model:{arguments.model.removeprefix('model:')}") or None
