"""What is left of a study's budget, over all its runs."""

from typing import Any

from prefect_evo.budget.cost import Cap, Cost
from prefect_evo.budget.pool import unsettled_in
from prefect_evo.config.schema import Search
from prefect_evo.search.stopping import turns_in
from prefect_evo.study.records import Run, UsageRecord
from prefect_evo.study.store import Study


def counted(study: Study) -> Cost:
    """What its runs have counted against their caps."""
    return sum((study.counted_in(run) for run in study.all(Run)), Cost())


def what_is_left(study: Study, search: Search, seconds: float) -> dict[str, Any]:
    """The options for its next run, after these seconds. With nothing left, that run only closes it."""
    cap = Cap.of(search.model_dump())
    spent = sum((cost for _, cost in unsettled_in(study.calls_folder)), counted(study))
    experiments = max(0, search.experiments - turns_in(study.experiments()))
    left: dict[str, Any] = {
        "experiments": experiments,
        "time_limit": max(1, round(search.time_limit - seconds)),
    }
    if cap.share_of(spent) >= 1 or seconds >= search.time_limit:
        return left | {"experiments": 0}
    # An agent that reports no cost can work only under the default cap, which a rest would replace.
    if spent and not (cap.is_default and study.last(UsageRecord, tokens=0, dollars=None)):
        rest = cap.less(spent)
        left |= {"max_tokens": rest.tokens, "max_dollars": rest.dollars}
    if search.max_benchmark_runs:
        runs = search.max_benchmark_runs - study.benchmark_usage()[0]
        left |= {"max_benchmark_runs": runs} if runs >= 5 else {"experiments": 0}
    return left
