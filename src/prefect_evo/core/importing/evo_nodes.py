"""One of evo's nodes as an experiment: its verdict, its code and its evidence."""

import contextlib
import json
import math
from pathlib import Path

from prefect_evo.core.errors import PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.importing.evo_files import EvoRun, Node
from prefect_evo.core.measure.outbox import read_traces_in, write_traces
from prefect_evo.core.process.capture import TAIL_BYTES
from prefect_evo.core.store.records import Status
from prefect_evo.core.text import ending
from prefect_evo.hooks.secrets import mask

_UNFINISHED = ("pending", "active")


def verdict_of(run: EvoRun, node: Node) -> tuple[Status, str]:
    """A pruned node gets the verdict that it had before."""
    if node.status in _UNFINISHED:
        return Status.INTERRUPTED, "evo had not finished it"
    if node.status == "discarded":
        return Status.DISCARDED, f"discarded in evo: {node.discard_reason or 'no reason given'}"
    if node.status == "failed":
        gate = (node.error or "").startswith("pre_gate_failed")
        return (
            Status.REJECTED if gate else Status.FAILED,
            f"it failed in evo: {node.error or 'no reason given'}",
        )
    if node.gate_result is False:
        return Status.REJECTED, f"a gate failed in evo: {', '.join(node.gate_failures or ())}"
    if node.score is None or not math.isfinite(node.score):
        return Status.FAILED, "evo stored no finite score for it"
    if node.status == "evaluated" or (node.status == "pruned" and _last_verdict(run, node) != "committed"):
        return Status.DISCARDED, "no better than its parent in evo"
    return Status.KEPT, "evo kept it, on one reading"


def commit_of(repo: Repo, run: EvoRun, node: Node) -> str | None:
    """evo commits only what it keeps. Other edits lie in a patch, or still in their worktree."""
    recorded = node.commit and repo.resolve(f"{node.commit}^{{commit}}")
    if not recorded or repo.resolve(f"refs/evo-anchor/{run.name}/{node.id}") == recorded:
        return recorded or None
    attempt, worktree = run.last_attempt(node), run.folder / "worktrees" / node.id
    patches = [
        run.folder / "experiments" / node.id / "diff.patch",
        *([attempt / "diff.patch"] if attempt else []),
    ]
    patch = next((path.read_bytes() for path in patches if path.is_file()), b"")
    lies_there = (worktree / ".git").exists() and (node.status in _UNFINISHED or not patch)
    with contextlib.suppress(PevoError), repo.own_index(recorded, worktree if lies_there else None) as aside:
        if lies_there:
            aside("add", "--all", "--", ".", ":(exclude).evo", ":(exclude,glob)**/__pycache__/**")
        elif patch:
            aside("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        if (tree := aside("write-tree").decode().strip()) != repo.tree_of(recorded):
            return repo.commit(tree, recorded, f"{mask(node.hypothesis or node.id)}\n")
    return recorded


def copy_evidence(run: EvoRun, node: Node, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    if attempt := run.last_attempt(node):
        write_traces(read_traces_in(attempt / "traces"), target)
        for log in attempt.glob("*.log"):
            with log.open("rb") as file:
                file.seek(max(0, log.stat().st_size - 2 * TAIL_BYTES))
                text = ending(mask(file.read().decode(errors="replace")), TAIL_BYTES)
            (target / log.name).write_text(text, encoding="utf-8")


def _last_verdict(run: EvoRun, node: Node) -> str | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((run.folder / "experiments" / node.id / "result.json").read_bytes())["status"])
    return "committed"
