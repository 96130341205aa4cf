"""A run of evo 0.8 as the first epoch of a study. Its `.evo` is only read.

The next run measures its wins again, in a new epoch.
"""

import contextlib
import json
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from prefect_evo.config.advice import first_problem
from prefect_evo.config.load import validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.config.write import write_study
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.baseline import Baseline, Calibration
from prefect_evo.evaluation.result_dir import read_traces_in, write_traces
from prefect_evo.findings import Finding, State
from prefect_evo.hooks.secrets import mask
from prefect_evo.importing import free_name, slug
from prefect_evo.inert import commit_message
from prefect_evo.leaks.commits import commit_without_secrets
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome, Status
from prefect_evo.process.capture import TAIL_BYTES
from prefect_evo.repo.git import Repo
from prefect_evo.scores.read import task_scores
from prefect_evo.scores.shape import ScoreShape
from prefect_evo.search.epochs import IMPORTED, resolve_epoch
from prefect_evo.steering.pruning import prune
from prefect_evo.study.records import Epoch, Experiment, Kind, Measurement, NodeGate, Note, ended, now
from prefect_evo.study.store import Study
from prefect_evo.text import decoded, listing, one_line, tail

Model = TypeVar("Model", bound=BaseModel)
ROOT = "root"
_UNFINISHED = ("pending", "active")
_STALE = Finding("import", State.NOTE, "evo measured it before a breaking change of its set-up")
AGENT = "evo"
_UNPROVEN = (
    "These scores are evo's single readings. pevo optimize measures the wins again before it builds on them."
)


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
        self.nodes = [node for node in self.graph.nodes.values() if node.id != ROOT]
        self.nodes.sort(key=lambda node: node.number)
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
        raise _damaged(path, first_problem(error)) from None
    except ValueError as error:
        raise _damaged(path, str(error)) from None


def _damaged(path: Path, why: str) -> PevoError:
    return PevoError(f"{path} cannot be read ({one_line(why)}).", "see that evo status works, with evo 0.8.")


def import_evo(repo: Repo, run_name: str | None, study_name: str | None) -> tuple[str, list[str]]:
    """The study's name, and what the user should know."""
    run = EvoRun(repo.root, run_name)
    name = free_name(repo, study_name, f"evo {run.name}")
    experiments = {node.id: _experiment(repo, run, node) for node in run.nodes}
    first = _baseline_node(run, experiments)
    everywhere = [node for node in (run.graph.nodes.get(ROOT), first) if node]
    table, remarks = _settings(run, [gate for node in everywhere for gate in node.gates])
    config = validated(StudyConfig, {**table, "name": name}, "evo's config")
    if mask(str(table)) != str(table):
        fix = "refer to it there as $NAME."
        raise PevoError("A command of evo's holds a secret, which would be stored.", fix)
    head = repo.head()
    origin = Experiment("", 0, 1, None, commit=head, tree=repo.tree_of(head))
    if first:
        origin = experiments.pop(first.id)
    verdict = ended(Outcome.BASELINE, origin.reason)
    baseline = replace(origin, id="baseline", number=0, parent=None, kind=Kind.BASELINE, **verdict)
    ids = {node: one.id for node, one in experiments.items()} | {node.id: baseline.id for node in everywhere}
    tree = [baseline]
    tree += [replace(one, parent=ids.get(str(one.parent), baseline.id)) for one in experiments.values()]
    base = baseline.sha
    fingerprint = resolve_epoch(repo, config, tip=base).fingerprint | {IMPORTED: AGENT}
    reason = "it was imported from evo"
    epoch = Epoch(1, base, baseline.id, reason, fingerprint, config.model_dump(), _calibration(run))
    with Study(repo, name) as study, study.locked():
        for one in tree:
            if one.commit:
                repo.pin(f"{name}/{one.id}", one.commit)
        write_study(repo.root, name, table)
        with study.transaction():
            study.add(epoch, *tree, *_notes(run, ids))
            for node in run.nodes:
                _add_the_rest(study, run, node, study.get(ids[node.id]))
    if not repo.is_ancestor(base, head):
        changed = listing(change.path for change in repo.changes(head, base))
        advice = f"Before you ship: git merge {base[:12]}"
        remarks.append(f"evo's baseline is not in your branch ({changed}). {advice}")
    return name, remarks


def _experiment(repo: Repo, run: EvoRun, node: Node) -> Experiment:
    """One of evo's nodes as an experiment, whose parent still has evo's id."""
    outcome, reason = _verdict(run, node)
    commit = _commit(repo, run, node)
    if outcome is Outcome.BETTER and not commit:
        outcome, reason = Outcome.INTERRUPTED, "evo kept it, but its commit is not in this repository"
    scored = outcome.status not in (Status.FAILED, Status.INTERRUPTED) and math.isfinite(node.score or 0)
    tasks = (node.benchmark_result or {}).get("tasks")
    traces = {key: {"score": one} for key, one in tasks.items()} if isinstance(tasks, dict) else {}
    stale = node.eval_epoch not in (None, run.config.current_eval_epoch)
    return Experiment(
        f"exp-{node.number:04d}",
        node.number,
        1,
        node.parent,
        kind=Kind.IMPORTED,
        hypothesis=one_line(node.hypothesis or "", 500),
        **ended(outcome, reason),
        commit=commit,
        tree=repo.tree_of(commit) if commit else None,
        score=node.score if scored else None,
        normalized_score=node.score if outcome is Outcome.BETTER else None,
        tasks=task_scores(traces),
        findings=[_STALE] if stale else [],
        agent=AGENT,
        created_at=node.created_at or now(),
        finished_at=node.updated_at or now(),
    )


def _verdict(run: EvoRun, node: Node) -> tuple[Outcome, str]:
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


def _commit(repo: Repo, run: EvoRun, node: Node) -> str | None:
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
            return commit_without_secrets(
                repo, tree, recorded, commit_message(mask(node.hypothesis or node.id))
            )
    return recorded


def _last_verdict(run: EvoRun, node: Node) -> str | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((run.folder / "experiments" / node.id / "result.json").read_bytes())["status"])
    return "committed"


def _baseline_node(run: EvoRun, experiments: dict[str, Experiment]) -> Node | None:
    """evo's root has no score, so it is the child of the root from which its best descends."""
    origins: dict[str | None, Node | None] = {}
    for node in run.nodes:
        origin = node if node.parent == ROOT else origins[node.parent]
        origins[node.id] = None if node.status == "pruned" and node.prune_kind == "invalid" else origin
    valid = [
        (Objective(run.config.metric).merit(one.normalized_score or 0), origin)
        for node, one in experiments.items()
        if one.status is Status.KEPT
        and (origin := origins[node])
        and experiments[origin.id].status is Status.KEPT
    ]
    return max(valid, key=lambda pair: pair[0])[1] if valid else None


def _calibration(run: EvoRun) -> dict[str, Any]:
    directions: dict[str, str] = {}
    for node in run.nodes:
        meta = (node.benchmark_result or {}).get("tasks_meta") or {}
        directions |= {task: one["direction"] for task, one in meta.items() if "direction" in one}
    shape = ScoreShape(source="evo", unit="", mentions=1, tasks=[], directions=directions)
    return Calibration(benchmark=Baseline(shape=shape), warnings=[_UNPROVEN]).model_dump()


def _notes(run: EvoRun, ids: dict[str, str]) -> list[Note]:
    said = [(note, note.experiment_id) for note in (*run.graph.workspace_notes, *run.annotations)]
    said += [(note, node.id) for node in run.nodes for note in node.notes]
    notes = []
    for note, about in sorted(said, key=lambda pair: pair[0].timestamp):
        task = None if note.task_id is None else str(note.task_id)
        notes.append(Note(note.text, ids.get(str(about)), task, note.timestamp))
    notes += [Note(f"Tags: {listing(node.tags, 50)}", ids[node.id]) for node in run.nodes if node.tags]
    project = run.home / "project.md"
    text = decoded(project.read_bytes()).strip() if project.is_file() else ""
    return [*notes, Note(text)] if text.partition("\n")[2] or text[:1] not in "#" else notes


def _add_the_rest(study: Study, run: EvoRun, node: Node, experiment: Experiment) -> None:
    _copy_evidence(run, node, study.evidence_dir(experiment.id, 1))
    if experiment.score is not None:
        where = experiment.id, 1, experiment.id, "evo's run", 0, "benchmark.log"
        study.add(Measurement(*where, experiment.score, tasks=experiment.tasks))
    if not experiment.parent:
        return
    for gate in (_gate(run, gate) for gate in node.gates):
        taken = {one.name for one in study.all(NodeGate)}
        taken |= {one["name"] for one in study.epoch().config["gates"]}
        name = f"{gate['name']}-{len(taken)}" if gate["name"] in taken else gate["name"]
        study.add(NodeGate(experiment.id, name, mask(gate["command"]), gate["phase"]))
    if node.status == "pruned" and experiment.status is Status.KEPT:
        reason = one_line(node.pruned_reason or "")
        prune(study, experiment.id, reason, exhausted=node.prune_kind != "invalid")


def _copy_evidence(run: EvoRun, node: Node, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    if attempt := run.last_attempt(node):
        write_traces(read_traces_in(attempt / "traces"), target)
        for log in attempt.glob("*.log"):
            with log.open("rb") as file:
                file.seek(max(0, log.stat().st_size - 2 * TAIL_BYTES))
                text = tail(mask(file.read().decode(errors="replace")), TAIL_BYTES)
            (target / log.name).write_text(text, encoding="utf-8")


def _settings(run: EvoRun, gates: Iterable[EvoGate]) -> tuple[dict[str, Any], list[str]]:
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
        "gates": list({slug(gate.name): _gate(run, gate) for gate in (*first, *gates)}.values()),
        "search": strategy.get("kind") and {"strategy": strategy["kind"].replace("_", "-"), **parameters},
    }
    left = []
    if config.runtime_env.get("dotenv") or (run.folder / "runtime_env_values.json").exists():
        left.append("evo's variables and dotenv files were not copied. Export them where pevo runs.")
    if config.execution_backend not in (None, "worktree"):
        left.append(f"evo measured on its {config.execution_backend} backend. Choose ours with --backend.")
    return {key: value for key, value in table.items() if value}, left


def _gate(run: EvoRun, gate: EvoGate) -> dict[str, str]:
    phase = "before" if gate.phase == "pre" else "after"
    return {"name": slug(gate.name), "command": _prefixed(run, gate.command), "phase": phase}


def _prefixed(run: EvoRun, command: str) -> str:
    return " ".join(filter(None, [run.config.runtime.get("prefix"), command]))
