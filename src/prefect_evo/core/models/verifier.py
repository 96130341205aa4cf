"""The verifier role: a model reads a would-be win's diff. It can veto a win, never grant one."""

import functools

from prefect_evo.core.errors import AgentFailure, Rejection
from prefect_evo.core.models.question import Adviser, Question, as_data, rulings
from prefect_evo.core.prompts import prompt
from prefect_evo.core.scope.commands import named_files
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.text import one_line

PART = 60_000
"""A longer diff is read in parts, so that padding hides nothing."""
MOST_PARTS = 5


def verify(adviser: Adviser, run: LiveRun, experiment: Experiment, gain: str) -> list[str]:
    """Raise a `Rejection`, or return what could not be verified."""
    repo, parent = run.study.repo, run.study.get(experiment.parent)
    assert parent.commit and experiment.commit
    diff = repo.diff(parent.commit, experiment.commit, "--unified=10").decode(errors="replace")
    scripts = sorted(named_files(run.config.benchmark, run.plan.scope.files))
    source = b"\n".join(repo.read(f"{parent.commit}:{path}" for path in scripts)).decode(errors="replace")
    context = {
        "Objective": run.config.aim,
        "Benchmark": f"$ {run.config.benchmark}\n{source[:8000]}",
        "Hypothesis": f"{experiment.hypothesis}\nMeasured: {gain}",
    }
    log = run.study.evidence_dir(experiment.id, experiment.attempt) / "verifier.log"
    terms = log, run.config.search.agent_timeout, functools.partial(run.spend, experiment.id)
    for start in range(0, min(len(diff), PART * MOST_PARTS), PART):
        request = as_data({**context, "Diff": diff[start : start + PART]})
        try:
            verdicts = rulings(adviser(Question(prompt("verifier"), request, *terms)))
        except AgentFailure as failure:
            return [f"the verifier did not read it, because {failure}"]
        if not verdicts:
            return ["the verifier gave no verdict on it"]
        for passed, why in verdicts:
            if not passed:
                raise Rejection(f"the verifier rejected it: {one_line(why, 400) or 'no reason given'}")
    return ["the verifier read only the start of its diff"] if len(diff) > PART * MOST_PARTS else []
