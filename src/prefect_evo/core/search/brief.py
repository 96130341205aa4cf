"""The brief: all that an agent is told."""

import random
from collections.abc import Sequence

from prefect_evo.core.config.schema import Gate, StudyConfig
from prefect_evo.core.control import directives
from prefect_evo.core.machines.local import is_remote
from prefect_evo.core.prompts import prompt
from prefect_evo.core.search.memory import recall, weakest_tasks
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import ending, figure, listing, one_line
from prefect_evo.hooks.secrets import mask


def hand_out_brief(run: LiveRun, experiment: Experiment, *, read: bool = True, idea: str = "") -> str:
    """Write an experiment's brief and keep a copy. If it will be `read`, its directives are delivered."""
    study, parent = run.study, run.study.get(experiment.parent)
    binding = directives.binding(study, parent, experiment) if read else []
    rng = run.rng("brief", experiment.id)
    brief = write_brief(study, run.config, parent, run.gates(parent), experiment, rng, idea)
    folder = study.evidence_dir(experiment.id, experiment.attempt)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "brief.md").write_text(brief, encoding="utf-8")
    directives.note_briefed(study, binding, experiment, run.number)
    return brief


def write_brief(
    study: Study,
    config: StudyConfig,
    parent: Experiment,
    gates: Sequence[Gate],
    experiment: Experiment | None,
    rng: random.Random,
    idea: str = "",
) -> str:
    """The brief for a child of `parent`. On a second attempt, it asks for a repair."""
    ruler = study.epoch().calibration["benchmark"]
    repair = ""
    if experiment and experiment.attempt > 1:
        parts = (experiment.hypothesis, experiment.reason, ending(experiment.detail, 4000))
        repair = "\n".join([*parts, weakest_tasks(study, experiment, 1000)]).strip()
    text = prompt(
        "brief",
        experiment=experiment,
        objective=config.aim,
        goal=config.goal,
        parent=parent.id,
        score=figure(parent.score),
        spread=figure(parent.spread or ruler["spread"]) if ruler["noisy"] else None,
        benchmark=one_line(config.benchmark, 400),
        gates=[one_line(gate.command, 200) for gate in gates[:10]],
        limits=listing(config.limits, 10),
        edit=listing(config.edit, 10),
        protect=listing(config.protect, 10),
        held_out=bool(config.holdout),
        repair=repair,
        idea=idea,
        conflicts=_conflicts(study, experiment),
        tunable=config.search.refine > 0,
        remote=is_remote(config.search.backend),
        directives=[directive.text for directive in directives.binding(study, parent, experiment)],
        memory=recall(study, parent, experiment.id if experiment else None, rng),
    )
    return mask(text)


def _conflicts(study: Study, experiment: Experiment | None) -> str:
    merge = study.merge_of(experiment) if experiment and experiment.attempt == 1 else None
    if not (merge and merge.conflicts):
        return ""
    win = study.get(merge.win)
    return f"{win.id}, score {figure(win.score)}: {win.hypothesis}\nConflicts: {listing(merge.conflicts, 30)}"
