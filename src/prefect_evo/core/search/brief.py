"""The brief: all that an agent is told."""

import random
from collections.abc import Sequence

from prefect_evo.core.config.schema import Gate, StudyConfig
from prefect_evo.core.process.secrets import mask
from prefect_evo.core.prompts import prompt
from prefect_evo.core.search.memory import recall, weakest_tasks
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import ending, figure, listing, one_line


def write_brief(
    study: Study,
    config: StudyConfig,
    parent: Experiment,
    gates: Sequence[Gate],
    experiment: Experiment | None,
    rng: random.Random,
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
        memory=recall(study, parent, experiment.id if experiment else None, rng),
    )
    return mask(text)
