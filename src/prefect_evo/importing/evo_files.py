"""What evo 0.8 keeps in `.evo`. It is only read."""

import contextlib
import json
import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from prefect_evo.errors import PevoError
from prefect_evo.evaluation.result_dir import read_traces_in, write_traces
from prefect_evo.hooks.secrets import mask
from prefect_evo.outcome import Outcome
from prefect_evo.process.capture import TAIL_BYTES
from prefect_evo.repo.git import Repo
from prefect_evo.text import listing, one_line, tail

Model = TypeVar("Model", bound=BaseModel)
ROOT = "root"
_UNFINISHED = ("pending", "active")


class EvoGate(BaseModel):
    name: str
    command: str
    phase: str = "post"


class EvoNote(BaseModel):
    text: str = Field(validation_alias=AliasChoices("text", "analysis"))
    experiment_id: str | None = None
    task_id: str | int | None = None
    timestamp: str = ""


class Node(BaseModel):
    id: Annotated[str, Field(pattern=r"^(root|exp_\d{1,9})$")]
    parent: str | None
    status: str
    hypothesis: str | None = ""
    score: float | None = None
    commit: str | None = None
    eval_epoch: int | None = None
    created_at: str = ""
    updated_at: str = ""
    benchmark_result: dict[str, Any] | None = None
    gate_result: bool | None = None
    gate_failures: list[str] | None = None
    gates: list[EvoGate] = []
    prune_kind: str | None = None
    pruned_reason: str | None = None
    discard_reason: str | None = None
    error: str | None = None
    tags: list[str] = []
    notes: list[EvoNote] = []

    @property
    def number(self) -> int:
        return int(self.id.partition("_")[2] or -1)


class Graph(BaseModel):
    nodes: dict[str, Node]
    workspace_notes: list[EvoNote] = []


class Config(BaseModel):
    target: str | None = None
    benchmark: str
    gate: str | None = None
    metric: Literal["min", "max"]
    per_exp_timeout: float | None = None
    execution_backend: str | None = None
    frontier_strategy: dict[str, Any] = {}
    runtime: dict[str, str | None] = {}
    runtime_env: dict[str, Any] = {}
    current_eval_epoch: int = 1


class _Meta(BaseModel):
    active: str | None = None


class _Annotations(BaseModel):
    annotations: list[EvoNote] = []


class EvoRun:
    def __init__(self, root: Path, name: str | None) -> None:
        self.home = root / ".evo"
        if not self.home.is_dir():
            raise PevoError(f"There is no .evo in {root}.", "run this in the repository where evo ran.")
        self.name = name or _read(self.home / "meta.json", _Meta).active or ""
        self.folder = self.home / self.name
        if not (re.fullmatch(r"(run_\d+)?", self.name) and (self.folder / "graph.json").is_file()):
            runs = sorted(path.parent.name for path in self.home.glob("run_*/graph.json"))
            fix = f"name one of {listing(runs, 20)} with --run." if runs else "evo has stored no run here."
            raise PevoError(f".evo has no run {one_line(self.name, 40) or 'that is active'}.", fix)
        self.config = _read(self.folder / "config.json", Config)
        self.graph = _read(self.folder / "graph.json", Graph)
        self.annotations = _read(self.folder / "annotations.json", _Annotations).annotations
        self.nodes = sorted(
            (one for one in self.graph.nodes.values() if one.id != ROOT), key=lambda one: one.number
        )
        seen = {ROOT}
        for node in self.nodes:
            if node.parent not in seen or node.id in seen:
                raise _damaged(self.folder / "graph.json", f"{node.id} does not follow from its parent")
            seen.add(node.id)

    def last_attempt(self, node: Node) -> Path | None:
        return max((self.folder / "experiments" / node.id / "attempts").glob("[0-9]*"), default=None)


def _read(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate(json.loads(path.read_bytes()) if path.exists() else {})
    except ValidationError as error:
        problem = error.errors()[0]
        raise _damaged(path, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    except ValueError as error:
        raise _damaged(path, str(error)) from None


def _damaged(path: Path, why: str) -> PevoError:
    return PevoError(f"{path} cannot be read ({one_line(why)}).", "see that evo status works, with evo 0.8.")


def verdict_of(run: EvoRun, node: Node) -> tuple[Outcome, str]:
    """A pruned node gets the verdict that it had before."""
    if node.status in _UNFINISHED:
        return Outcome.INTERRUPTED, "evo had not finished it"
    if node.status == "discarded":
        return Outcome.ABANDONED, f"discarded in evo: {node.discard_reason or 'no reason given'}"
    if node.status == "failed":
        gate = (node.error or "").startswith("pre_gate_failed")
        outcome = Outcome.GATE_FAILED if gate else Outcome.BENCHMARK_FAILED
        return outcome, f"it failed in evo: {node.error or 'no reason given'}"
    if node.gate_result is False:
        return Outcome.GATE_FAILED, f"a gate failed in evo: {', '.join(node.gate_failures or ())}"
    if node.score is None or not math.isfinite(node.score):
        return Outcome.NO_SCORE, "evo stored no finite score for it"
    if node.status == "evaluated" or (node.status == "pruned" and _last_verdict(run, node) != "committed"):
        return Outcome.WORSE, "no better than its parent in evo"
    return Outcome.BETTER, "evo kept it, on one reading"


def commit_of(repo: Repo, run: EvoRun, node: Node) -> str | None:
    """evo commits only what it keeps. Other edits lie in a patch, or still in their worktree."""
    recorded = node.commit and repo.resolve(f"{node.commit}^{{commit}}")
    if not recorded or repo.resolve(f"refs/evo-anchor/{run.name}/{node.id}") == recorded:
        return recorded or None
    attempt, worktree = run.last_attempt(node), run.folder / "worktrees" / node.id
    patches = [folder / "diff.patch" for folder in (run.folder / "experiments" / node.id, attempt) if folder]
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
                text = tail(mask(file.read().decode(errors="replace")), TAIL_BYTES)
            (target / log.name).write_text(text, encoding="utf-8")


def _last_verdict(run: EvoRun, node: Node) -> str | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((run.folder / "experiments" / node.id / "result.json").read_bytes())["status"])
    return "committed"
