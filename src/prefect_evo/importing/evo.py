"""A run of evo as the first epoch of a study. The next run measures its wins again, in a new one."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from prefect_evo.config.load import validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.config.write import write_study
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.baseline import Baseline, Calibration
from prefect_evo.findings import Finding, State
from prefect_evo.hooks.secrets import mask
from prefect_evo.importing import free_name, slug
from prefect_evo.importing.evo_files import (
    ROOT,
    EvoGate,
    EvoRun,
    Node,
    commit_of,
    copy_evidence,
    verdict_of,
)
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome, Status
from prefect_evo.repo.git import Repo
from prefect_evo.scores.read import task_scores
from prefect_evo.scores.shape import ScoreShape
from prefect_evo.search.epochs import IMPORTED, resolve_epoch
from prefect_evo.steering.pruning import prune
from prefect_evo.study.records import Epoch, Experiment, Kind, Measurement, NodeGate, Note, ended, now
from prefect_evo.study.store import Study
from prefect_evo.text import listing, one_line

_STALE = Finding("import", State.NOTE, "evo measured it before a breaking change of its set-up")
AGENT = "evo"
_UNPROVEN = (
    "These scores are evo's single readings. pevo optimize measures the wins again before it builds on them."
)


def import_evo(repo: Repo, run_name: str | None, study_name: str | None) -> tuple[str, list[str]]:
    """The study's name, and what the user should know."""
    run = EvoRun(repo.root, run_name)
    name = free_name(repo, study_name, f"evo {run.name}")
    experiments = {node.id: _experiment(repo, run, node) for node in run.nodes}
    first = _baseline_node(run, experiments)
    everywhere = [node for node in (run.graph.nodes.get(ROOT), first) if node]
    table, remarks = settings_from(run, [gate for node in everywhere for gate in node.gates])
    config = validated(StudyConfig, {**table, "name": name}, "evo's config")
    if mask(str(table)) != str(table):
        raise PevoError(
            "A command of evo's holds a secret, which would be stored.", "refer to it there as $NAME."
        )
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
    epoch = Epoch(
        1, base, baseline.id, "it was imported from evo", fingerprint, config.model_dump(), _calibration(run)
    )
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
        remarks.append(
            f"evo's baseline is not in your branch ({changed}). Before you ship: git merge {base[:12]}"
        )
    return name, remarks


def _experiment(repo: Repo, run: EvoRun, node: Node) -> Experiment:
    """One of evo's nodes as an experiment, whose parent still has evo's id."""
    (outcome, reason), commit = verdict_of(run, node), commit_of(repo, run, node)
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
    metas = [(node.benchmark_result or {}).get("tasks_meta") or {} for node in run.nodes]
    directions = {
        task: one["direction"] for meta in metas for task, one in meta.items() if "direction" in one
    }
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
    text = project.read_text(encoding="utf-8-sig", errors="replace").strip() if project.is_file() else ""
    return [*notes, Note(text)] if text.partition("\n")[2] or text[:1] not in "#" else notes


def _add_the_rest(study: Study, run: EvoRun, node: Node, experiment: Experiment) -> None:
    copy_evidence(run, node, study.evidence_dir(experiment.id, 1))
    if experiment.score is not None:
        where = experiment.id, 1, experiment.id
        study.add(
            Measurement(*where, "evo's run", 0, "benchmark.log", experiment.score, tasks=experiment.tasks)
        )
    if not experiment.parent:
        return
    for gate in (gate_from(run, gate) for gate in node.gates):
        taken = {one.name for one in study.all(NodeGate)}
        taken |= {one["name"] for one in study.epoch().config["gates"]}
        name = f"{gate['name']}-{len(taken)}" if gate["name"] in taken else gate["name"]
        study.add(NodeGate(experiment.id, name, mask(gate["command"]), gate["phase"]))
    if node.status == "pruned" and experiment.status is Status.KEPT:
        reason = one_line(node.pruned_reason or "")
        prune(study, experiment.id, reason, exhausted=node.prune_kind != "invalid")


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
        "gates": list({slug(gate.name): gate_from(run, gate) for gate in (*first, *gates)}.values()),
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
