"""The study's kept experiments, as the strategies see them."""

import random

from prefect_evo.core.config.schema import Search
from prefect_evo.core.search.strategies import Candidate, choose
from prefect_evo.core.store.records import Epoch, Experiment
from prefect_evo.core.store.study import Study


def signed_tasks(experiment: Experiment, epoch: Epoch) -> dict[str, float]:
    """Its task scores, signed so that more is better. A task may have a direction of its own."""
    directions = epoch.calibration["benchmark"]["directions"]
    return {
        task: score if directions.get(task, epoch.config["goal"]) == "max" else -score
        for task, score in experiment.tasks.items()
    }


def candidates(study: Study) -> list[Candidate]:
    epoch, children = study.epoch(), study.children()
    sign = 1 if epoch.config["goal"] == "max" else -1
    return [
        Candidate(kept.id, sign * (kept.standing or 0), signed_tasks(kept, epoch), children.get(kept.id, 0))
        for kept in study.frontier()
    ]


def choose_parent(study: Study, search: Search, rng: random.Random) -> Experiment:
    if search.strategy == "argmax":  # The same answer, without reading the whole frontier.
        return study.best(extendable=True)
    return study.get(choose(candidates(study), search, rng))
