"""`pevo ship`."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prefect_evo.cli.common import emit, open_study
from prefect_evo.cli.flows import run_flow
from prefect_evo.cli.live import showing_progress
from prefect_evo.errors import PevoError
from prefect_evo.search.consent import require_agreement
from prefect_evo.ship.options import ShipOptions, check_options
from prefect_evo.ship.rebase import rebase
from prefect_evo.ship.result import RESULT, SPLIT_RESULT
from prefect_evo.ship.shipping import ship_as_it_is
from prefect_evo.study.store import Study


def ship(arguments: Namespace) -> None:
    patch = arguments.patch and str(Path(arguments.patch).resolve())
    renamed = {"pull_request": arguments.pr, "formatter": arguments.format}
    options = ShipOptions.of({**vars(arguments), **renamed, "patch": patch})
    if arguments.as_is and (options.split or options.revise is not None):
        raise PevoError("--split and --revise measure, and --as-is does not.", "leave out --as-is.")
    with open_study(arguments) as study:
        returned = asdict(ship_as_it_is(study, options)) if arguments.as_is else _run(study, options)
    if options.split:
        split = SPLIT_RESULT.validate_python(returned)
        next_step = [f"Next: {result.command()}" for result in split.branches[:1]]
        emit(arguments, asdict(split), [*split.lines(), *next_step])
        return
    result = RESULT.validate_python(returned)
    lines = [result.first_line(), *result.lines(), f"Next: {result.command()}"]
    emit(arguments, asdict(result), lines)


def _run(study: Study, options: ShipOptions) -> Any:
    win, onto = check_options(study, options)  # These refusals need no server.
    if not options.split and options.revise is None:
        rebase(study, win, onto)
    require_agreement(study)
    with showing_progress():
        return run_flow("ship", repo=str(study.repo.root), study=study.name, **asdict(options))
