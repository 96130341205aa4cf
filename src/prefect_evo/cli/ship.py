"""`pevo ship`."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from prefect_evo.cli.common import emit, open_study
from prefect_evo.cli.flows import run_flow
from prefect_evo.cli.live import showing_progress
from prefect_evo.search.consent import require_agreement
from prefect_evo.ship.options import ShipOptions, check_options
from prefect_evo.ship.rebase import rebase
from prefect_evo.ship.result import RESULT
from prefect_evo.ship.shipping import ship_as_it_is


def ship(arguments: Namespace) -> None:
    patch = arguments.patch and str(Path(arguments.patch).resolve())
    renamed = {"pull_request": arguments.pr, "formatter": arguments.format}
    options = ShipOptions.of({**vars(arguments), **renamed, "patch": patch})
    with open_study(arguments) as study:
        if arguments.as_is:
            result = ship_as_it_is(study, options)
        else:
            rebase(study, *check_options(study, options))  # These refusals need no server.
            require_agreement(study)
            with showing_progress():
                returned = run_flow("ship", repo=str(study.repo.root), study=study.name, **asdict(options))
            result = RESULT.validate_python(returned)
    take = result.command()
    lines = [f"{result.first_line()} To take it: {take}", *result.lines(), f"Next: {take}"]
    emit(arguments, asdict(result), lines)
