"""Writes outside the workspace that the baseline does not make. Once merged, nothing would stop them."""

from collections.abc import Iterator

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.findings import Finding, State
from prefect_evo.workspace.isolation import advice


def check(context: StageContext) -> Iterator[Finding]:
    """An edit that tried to change the user's own files does not get this far. A tool's are held here."""
    for stray in context.calibration.new_among(sorted(context.log.strays, key=lambda stray: stray.path)):
        fix = advice([stray]).removesuffix(".")
        if stray.is_change:
            said = f"it tried to change {stray.path}, and would once it is merged. {fix}"
            yield context.finding("writes", State.HELD, said, subject=stray.place)
        else:
            said = f"it writes {stray.path}, which isolation kept from your files. {fix}"
            yield context.finding("writes", State.NOTE, said, subject=stray.place)
