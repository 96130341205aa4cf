"""Asking Optuna for the next values. Its study is rebuilt from our store, so it survives any restart."""

import contextlib
import random
import warnings
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from prefect_evo.coding_agents.markers import Constant, Range, Value
from prefect_evo.objective import Objective
from prefect_evo.outcome import Status
from prefect_evo.study.records import Experiment

_REMEMBERED = 500

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
warnings.filterwarnings("ignore", "The distribution is specified by .* not divisible")


def suggest(
    objective: Objective,
    constants: Sequence[Constant],
    past: Sequence[tuple[Experiment, dict[str, Value]]],
    rng: random.Random,
    random_starts: int,
) -> dict[str, Value]:
    """Values that have not been tried, or the present ones if none can be found.

    `past` has the experiments so far with their values, the most telling first.
    """
    space = {constant.key: _distribution(constant.space) for constant in constants}
    sampler = optuna.samplers.TPESampler(
        seed=rng.randrange(2**32), n_startup_trials=random_starts, multivariate=True, constant_liar=True
    )
    search = optuna.create_study(direction="maximize" if objective.maximize else "minimize", sampler=sampler)
    # Oldest first, since Optuna gives old trials less weight.
    for experiment, values in sorted(past[:_REMEMBERED], key=lambda one: one[0].number):
        with contextlib.suppress(ValueError):  # Its values lie outside the ranges as they are now.
            search.add_trial(_trial(experiment, values, space))
    tried = [values for _, values in past]
    for draw in range(500):
        if draw == 5:  # The model keeps coming back to what it knows.
            search = optuna.create_study(sampler=optuna.samplers.RandomSampler(rng.randrange(2**32)))
        values = {key: _rounded(value, space[key]) for key, value in search.ask(space).params.items()}
        if values not in tried:
            return values
    return {constant.key: constant.value for constant in constants}


def _trial(
    experiment: Experiment, values: dict[str, Value], space: dict[str, BaseDistribution]
) -> optuna.trial.FrozenTrial:
    """What broke counts as pruned, which Optuna ranks last. It would learn nothing from a failed trial."""
    if experiment.status is Status.RUNNING:
        return optuna.create_trial(state=TrialState.RUNNING, params=values, distributions=space)
    if experiment.status in (Status.KEPT, Status.HELD, Status.DISCARDED) and experiment.score is not None:
        return optuna.create_trial(value=experiment.score, params=values, distributions=space)
    return optuna.create_trial(state=TrialState.PRUNED, params=values, distributions=space)


def _distribution(space: Range | tuple[str, ...]) -> BaseDistribution:
    if isinstance(space, tuple):
        return CategoricalDistribution(space)
    if space.whole:
        return IntDistribution(int(space.low), int(space.high), space.log, int(space.step or 1))
    return FloatDistribution(space.low, space.high, space.log, space.step)


def _rounded(value: Any, distribution: BaseDistribution) -> Any:
    """Keep a float short enough to read, and fine enough for its range."""
    if not isinstance(distribution, FloatDistribution):
        return value
    width = distribution.high - distribution.low
    scale = value if distribution.log else width
    tolerance = 1e-12 * scale if distribution.step else 1e-4 * min(scale, width)
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    near = next(short for short in shorter if abs(short - value) <= tolerance)
    return min(max(near, distribution.low), distribution.high)
