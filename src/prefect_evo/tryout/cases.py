"""Choosing the cases of a benchmark tool: those that enter the editable code, and fit in a few seconds."""

import itertools
import math
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from prefect_evo.errors import Failure
from prefect_evo.outcome import Outcome
from prefect_evo.profiling.hot_spots import Profile
from prefect_evo.profiling.likeness import likeness
from prefect_evo.progress import progress
from prefect_evo.suggest.suggestion import Cases, Environment, Suggestion
from prefect_evo.text import count, tail
from prefect_evo.tryout.trial import Run, Trial, Values, scored

RUN_SECONDS = 4
"""What one run should take at most. A baseline takes about thirty, and a verdict twenty."""
_MOST_CASES, _MOST_FAILURES, _MOST_OTHERS = 12, 6, 500
_SURVEY_SECONDS, _CASE_SECONDS, _FIRST_RUN_SECONDS = 45, 20, 300
"""The first run of a command may have to compile everything."""
_LEAST_SHARE = 0.001
"""A case that has less of its profile in the editable code or below it does not measure that code."""
_FEWEST_SAMPLES = 8
"""On a busy machine, a profiler may get so few that it misses the code by chance."""
_LEAST_COST, _LEAST_LIKENESS = 0.15, 0.1


@dataclass
class Choice:
    values: Values
    run: Run
    chosen: Sequence[str] = ()
    others: Sequence[str] = ()
    rivals: Sequence[str] = ()
    failing: Sequence[str] = ()


@dataclass
class _Survey:
    """What single runs of some cases have shown."""

    seconds: dict[str, float] = field(default_factory=dict)
    rivals: list[str] = field(default_factory=list)
    unlike: list[str] = field(default_factory=list)
    """Those that have little in common with the user's profile, or that may be rivals."""
    failures: dict[str, Failure] = field(default_factory=dict)

    @property
    def own(self) -> list[str]:
        return [name for name in self.seconds if name not in self.rivals]

    def fitting(self, names: list[str]) -> list[str]:
        """The quickest run tells about how long the tool takes to start."""
        start = max(min(self.seconds.values(), default=0) - _LEAST_COST, 0)
        room, chosen = max(RUN_SECONDS - start, start / 2), list[str]()
        for name in names:
            if (cost := max(self.seconds[name] - start, _LEAST_COST)) <= room and len(chosen) < _MOST_CASES:
                chosen.append(name)
                room -= cost
        return chosen or sorted(names, key=self.seconds.__getitem__)[:1]


def choose_cases(
    trial: Trial, values: Values, suggestion: Suggestion, environment: Environment, target: Profile | None
) -> Choice:
    cases = suggestion.cases
    assert cases

    def with_cases(names: Sequence[str]) -> Values:
        return values | {"benchmark": environment.command(cases.command_for(names))}

    names, rivals = _listed(trial, values, cases, environment)
    progress.info(
        f"  It has {count(len(names) + len(rivals), 'case')}. Trying them, to choose some that fit."
    )
    survey, started = _Survey(), time.monotonic()
    for name in _in_order(names, target):
        fitting, spent = survey.fitting(survey.own), time.monotonic() - started
        has_enough = len(fitting) == _MOST_CASES or (len(fitting) > 2 and len(survey.own) > len(fitting) + 1)
        is_late = spent > _SURVEY_SECONDS * (1 if len(survey.own) > 2 else 2)
        if (
            is_late
            or (has_enough and not target)
            or (len(survey.failures) == _MOST_FAILURES and not survey.seconds)
        ):
            break
        _try_case(
            trial, with_cases([name]), name, survey, target, is_own=bool(cases.rivals_in) or not names[1:]
        )
    if not survey.seconds:
        raise next(iter(survey.failures.values()))
    if not survey.own:  # More likely, the profiler cannot see the code.
        survey.rivals = []
    chosen = survey.fitting([name for name in survey.own if name not in survey.unlike] or survey.own)
    while True:
        chosen.sort(key=names.index)
        whole = {"benchmark": environment.command(suggestion.command)}
        fitted = values | whole if suggestion.command and len(chosen) == len(names) else with_cases(chosen)
        run = scored(trial.measure(fitted, _FIRST_RUN_SECONDS))
        if run.seconds <= 1.5 * max(RUN_SECONDS, min(survey.seconds.values())) or not chosen[1:]:
            break
        chosen = sorted(chosen, key=survey.seconds.__getitem__)[: math.ceil(len(chosen) / 2)]
    failing = [name for name, failure in survey.failures.items() if failure.outcome is not Outcome.TIMEOUT]
    others = [name for name in names if name not in {*chosen, *survey.rivals, *failing}][:_MOST_OTHERS]
    if others:
        fitted["case_command"] = environment.command(cases.command)
        fitted["other_cases"] = [cases.selector(name) for name in others]
    return Choice(fitted, run, chosen, others, [*rivals, *survey.rivals], failing)


def _listed(
    trial: Trial, values: Values, cases: Cases, environment: Environment
) -> tuple[list[str], list[str]]:
    """The names of those to try, and of those that are known never to enter the project's code."""
    if not cases.listing:
        return list(cases.names), []
    code, output = trial.output_of(values, environment.command(cases.listing), _FIRST_RUN_SECONDS)
    if not (names := cases.names_in(output)):
        reason = f"listing its cases {f'exited with code {code}' if code else 'gave none of this project'}"
        raise Failure(Outcome.BENCHMARK_FAILED, reason, tail(output))
    return names, cases.rivals_in(output) if cases.rivals_in else []


def _try_case(
    trial: Trial, values: Values, name: str, survey: _Survey, target: Profile | None, *, is_own: bool
) -> None:
    limit = _CASE_SECONDS if not survey.own else min(survey.seconds.values()) + 2 * RUN_SECONDS
    try:
        survey.seconds[name] = scored(trial.measure(values, limit)).seconds
    except Failure as failure:
        survey.failures[name] = failure
        return
    if is_own and not target:
        return
    profile = trial.glance(values, 3 * _CASE_SECONDS)
    if profile.stacks and profile.editable_share < _LEAST_SHARE and not is_own:
        if min(profile.stacks.values()) <= 1 / _FEWEST_SAMPLES:
            survey.rivals.append(name)
        else:
            survey.unlike.append(name)
    elif target and likeness(target, profile) < _LEAST_LIKENESS:
        survey.unlike.append(name)


def _in_order(names: list[str], target: Profile | None) -> list[str]:
    """One of each family in turn, so that a few stand for all. Those named like a hot spot come first."""
    families = defaultdict[str, list[str]](list)
    for name in names:
        families[re.split(r"[/\[]|\.time_", name.rpartition("::")[2])[0]].append(name)
    rounds = itertools.zip_longest(*(_spread(family) for family in families.values()))
    ordered = [name for one_of_each in rounds for name in _spread(list(filter(None, one_of_each)))]
    hot = _words(" ".join(spot.function for spot in target.hot_spots[:10])) if target else set()
    return sorted(ordered, key=lambda name: not _words(name) & hot)


def _spread(names: list[str]) -> list[str]:
    """In an order of which any start reaches across the whole list."""
    golden = (math.sqrt(5) - 1) / 2
    places = (int((step * golden % 1) * len(names)) for step in range(4 * len(names)))
    return list(dict.fromkeys([*(names[place] for place in places), *names]))


def _words(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}", text)}
