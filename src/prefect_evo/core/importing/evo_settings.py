"""evo's config as a table of pevo.toml."""

from collections.abc import Iterable
from typing import Any

from prefect_evo.core.importing.evo_files import EvoGate, EvoRun
from prefect_evo.core.importing.naming import slug


def settings_from(run: EvoRun, gates: Iterable[EvoGate]) -> tuple[dict[str, Any], list[str]]:
    """The table, and what could not be brought along."""
    config, strategy = run.config, run.config.frontier_strategy
    first = [EvoGate(name="init", command=config.gate)] if config.gate else []
    before = config.runtime.get("before_run")
    parameters = {key: value for key, value in strategy.get("params", {}).items() if key != "task_floor"}
    table = {
        "benchmark": (f"({before}) >&2 && " if before else "") + _prefixed(run, config.benchmark),
        "goal": config.metric,
        # evo's target limits nothing. Named here, it may be edited even if a command names it.
        "edit": config.target and [".", config.target],
        "target_file": config.target,
        "setup": config.runtime.get("prepare"),
        "timeout": config.per_exp_timeout,
        "gates": list(
            {one["name"]: one for one in (gate_from(run, gate) for gate in (*first, *gates))}.values()
        ),
        "search": strategy.get("kind") and {"strategy": strategy["kind"].replace("_", "-"), **parameters},
    }
    left = []
    if config.runtime_env.get("dotenv") or (run.folder / "runtime_env_values.json").exists():
        left.append("evo's variables and dotenv files were not copied. Export them where pevo runs.")
    if config.execution_backend not in (None, "worktree"):
        left.append(f"evo measured on its {config.execution_backend} backend. Choose ours with --backend.")
    return {key: value for key, value in table.items() if value}, left


def gate_from(run: EvoRun, gate: EvoGate) -> dict[str, str]:
    phase = "before" if gate.phase == "pre" else "after"
    return {"name": slug(gate.name), "command": _prefixed(run, gate.command), "phase": phase}


def _prefixed(run: EvoRun, command: str) -> str:
    return " ".join(filter(None, [run.config.runtime.get("prefix"), command]))
