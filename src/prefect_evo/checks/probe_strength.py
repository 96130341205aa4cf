"""Whether the probes would notice a fault in the lines that a win has changed."""

from collections.abc import Iterator

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.planted_faults import in_the_change, strength_on
from prefect_evo.evaluation.probe import candidates_outputs
from prefect_evo.findings import Finding, State, having

_FAULTS, _SECONDS = 6, 8


def check(context: StageContext) -> Iterator[Finding]:
    so_far = context.evaluation
    if not (so_far.probed_lines and context.config.check) or having(State.FAILED, so_far.findings):
        return
    if not (faults := in_the_change(context, _FAULTS)):
        return
    strength = strength_on(context, faults, candidates_outputs(context), _SECONDS)
    if strength.caught or strength.missed:
        context.calibration.probe_strength = strength
    if strength.is_weak:
        said = f"the probe is weak in the changed lines: it {strength} there, and missed {strength.missed[0]}"
        yield context.finding("probe-strength", State.NOTE, said)
