"""What evo 0.8 keeps in `.evo`. It is only read."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from prefect_evo.core.errors import PevoError
from prefect_evo.core.text import listing, one_line

Model = TypeVar("Model", bound=BaseModel)
ROOT = "root"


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
