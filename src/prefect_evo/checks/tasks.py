"""A gain on a few tasks of a sample. Even if runs repeat, any edit draws the borderline ones anew."""

from collections.abc import Iterator

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.task_sample import LEVEL, chance_of, describe_gains, is_sample, task_gains
from prefect_evo.findings import Finding, State


def check(context: StageContext) -> Iterator[Finding]:
    """Hold a win until its line has gained more, since the last kept experiment, than chance would."""
    model, found = context.baseline, context.evaluation.comparison
    if not found or model.noisy or not is_sample(context.config, model):
        return
    if context.evaluation.is_simplification:  # It claims no gain, and keeps what holds its parent.
        return
    kept = context.request.kept or context.parent_revision
    gains = task_gains(context.objective.goal, model, found.pairs[0].candidate.tasks, kept.tasks)
    chance = chance_of([*gains.values()])
    said = f"against {kept.id}, {describe_gains(gains, chance)}"
    if chance <= LEVEL:
        yield Finding("tasks", State.PASSED, said)
    else:
        name = context.request.candidate.id
        yield Finding("tasks", State.HELD, f"its gain may be luck: {said}", subject=name)
