"""The brief: all that an agent is told."""

import random
import re
import shlex
from collections.abc import Callable
from functools import lru_cache, partial

from prefect_evo.backends.start import is_remote
from prefect_evo.coding_agents.base import Toolset
from prefect_evo.config.schema import StudyConfig
from prefect_evo.conventions.guides import guides
from prefect_evo.conventions.tools import project_tools
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.profile import is_worth_profiling
from prefect_evo.evaluation.task_sample import is_sample
from prefect_evo.hooks.secrets import mask
from prefect_evo.objective import Objective
from prefect_evo.prompts import prompt
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import history_dir
from prefect_evo.report.format import describe_metrics
from prefect_evo.report.profiles import stored_profile
from prefect_evo.scope import Scope
from prefect_evo.search import scratch
from prefect_evo.search.context import gates_below
from prefect_evo.search.epochs import UNCALIBRATED
from prefect_evo.search.memory import recall, recall_since, weakest_tasks
from prefect_evo.search.news import briefed_at, changed_files, line_facts
from prefect_evo.search.noise import noise_of
from prefect_evo.search.profiles import deal_hot_spot, profile_text
from prefect_evo.search.sources import benchmark_source, code_map
from prefect_evo.search.stopping import what_is_left
from prefect_evo.steering import directives
from prefect_evo.study.records import Experiment, Kind, Merge
from prefect_evo.study.store import Study
from prefect_evo.text import duration, format_number, listing, one_line, roughly, tail
from prefect_evo.workspace.spec import StudySpec

_NEWS = "news.md"


def write_brief(
    study: Study,
    config: StudyConfig,
    parent: Experiment,
    experiment: Experiment | None,
    rng: random.Random,
    *,
    read: bool = True,
    toolset: Toolset = "shell",
) -> str:
    """The brief for a child of `parent`. On a second attempt, it asks for a repair.

    With that child as `experiment`, a copy is stored, and if it is `read` its directives count as delivered.
    """
    binding, hot_spot = directives.binding(study, parent, experiment), ""
    needs_start = read and config.search.parallel > 1
    if needs_start and experiment and experiment.kind is Kind.EDIT and experiment.attempt == 1:
        hot_spot = "" if experiment.continues else deal_hot_spot(study, experiment)
    epoch = study.epoch()
    model = Calibration.of(epoch).benchmark
    spread, smallest = noise_of(study, config, parent)
    repair = ""
    if experiment and experiment.attempt > 1:
        parts = (experiment.hypothesis, experiment.reason, tail(experiment.detail, 4000))
        repair = "\n".join([*parts, weakest_tasks(study, experiment, 1000)]).strip()
    profile, stored = profile_text(study, parent), stored_profile(study, parent.id)
    source, scope = _benchmark(study.repo, epoch.base, config.model_dump_json())
    hints = "\n".join([config.aim, profile, config.benchmark, *re.findall(r"==> (\S+)", source)])
    keeps_behaviour = model.should_keep_behaviour(config)
    style, checks = _conventions(study.repo, epoch.base, scope) if scope and keeps_behaviour else ({}, [])
    in_loop = bool(experiment and experiment.run)
    seconds, left = what_is_left(study, config.search, experiment) if experiment and in_loop else (0, [])
    render = partial(
        prompt,
        experiment=experiment,
        objective=config.aim,
        goal=config.goal,
        parent=parent.id,
        score=format_number(parent.score, epoch.unit),
        spread=format_number(spread, epoch.unit) if spread else None,
        resolution=roughly(smallest, epoch.unit, 2) if smallest else None,
        benchmark=one_line(config.benchmark, 400),
        gates=[one_line(gate.command, 1200) for gate in gates_below(study, config, parent)[:10]],
        limits=listing(config.limits, 10),
        edit=listing(config.edit, 10),
        protect=listing(config.protect, 10),
        probe=one_line(config.probe or "", 200),
        keeps_behaviour=keeps_behaviour,
        guides=style,
        checks=checks,
        profile=profile,
        no_profile=stored and stored.problem,
        can_profile=config.search.profiling and is_worth_profiling(config, model),
        hot_spot=hot_spot,
        is_calibrated=UNCALIBRATED not in epoch.fingerprint,
        source=source,
        code_map=scope and code_map(study.repo, scope, parent.commit or epoch.base, hints),
        toolset=toolset,
        history=history_dir(study.repo, study.name) if in_loop else None,
        scratch_folder=scratch.scratch_dir(study),
        scratch_size=f"{scratch.MOST_BYTES // 10**6} MB",
        deadline=duration(seconds) if in_loop else None,
        left=listing(left),
        metrics=describe_metrics(parent.metrics, epoch.units()["metric_units"]),
        tie_break=Objective.of(vars(config)).tie_break,
        tasks_are_sample=is_sample(config, model),
        has_seeds=model.measures_quality and model.noisy,
        is_object=model.is_object,
        gpus=bool(config.gpus),
        held_out=bool(config.holdout),
        repair=repair,
        line=line_facts(study, config, experiment) if experiment and experiment.line else None,
        conflicts=_conflicts(study, experiment),
        tunable=config.search.refine > 0,
        remote=is_remote(config.search.backend),
        directives=[directive.text for directive in binding],
    )
    memory = recall(study, parent, experiment.id if experiment else None, rng)
    brief = mask(render("brief", memory=memory))
    if experiment:
        folder = study.evidence_dir(experiment.id, experiment.attempt)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "brief.md").write_text(brief, encoding="utf-8")
        if last := briefed_at(study, config, experiment):
            (folder / _NEWS).write_text(_news(study, last, parent, experiment, render), encoding="utf-8")
        directives.note_briefed(study, binding if read else [], experiment)
    return brief


def stored_news(study: Study, experiment: Experiment) -> str:
    """What stands in for its brief in a conversation that goes on. Empty if that needs the whole brief."""
    file = study.evidence_dir(experiment.id, experiment.attempt) / _NEWS
    return file.read_text("utf-8") if file.exists() else ""


def _news(
    study: Study, last: Experiment, parent: Experiment, experiment: Experiment, render: Callable[..., str]
) -> str:
    if parent.id == last.parent:  # It has seen this profile.
        render = partial(render, profile="", no_profile="", hot_spot="")
    memory = recall_since(study, last, parent, experiment)
    return mask(render("news", memory=memory, changed=changed_files(study, last, parent)))


@lru_cache(maxsize=4)
def _benchmark(repo: Repo, base: str, settings: str) -> tuple[str, Scope | None]:
    """The benchmark's source and the scope, which are the same for each brief of a run."""
    if not repo.resolve(f"{base}^{{tree}}"):  # The store was copied without its refs.
        return "", None
    config = StudyConfig.model_validate_json(settings)
    scope = Scope(repo, base, config)
    source = benchmark_source(StudySpec(repo, config, (), ()), scope, base, 5000)
    return source.removeprefix(f"$ {config.benchmark}").strip(), scope


@lru_cache(maxsize=4)
def _conventions(repo: Repo, base: str, scope: Scope) -> tuple[dict[str, str], list[str]]:
    """The project's guides, and its tools' commands with `FILES` for the files that they are given."""
    editable = scope.visible(scope.editable_files)
    given, commands = {f"./{path}" for path in editable}, list[str]()
    for tool in project_tools(repo, base, editable):
        words = shlex.split(tool.command)
        rest = [word for word in words if word not in given]
        commands.append(one_line(shlex.join(rest if rest == words else [*rest, "FILES"])))
    return {path: text for path, text in guides(repo, base).items() if not scope.hides(path)}, commands


def _conflicts(study: Study, experiment: Experiment | None) -> str:
    merge = study.last(Merge, experiment=experiment.id) if experiment and experiment.attempt == 1 else None
    if not (merge and merge.conflicts):
        return ""
    win, paths = study.get(merge.win), listing(merge.conflicts, 30)
    return f"{win.id}, score {format_number(win.score)}: {win.hypothesis}\nConflicts: {paths}"
