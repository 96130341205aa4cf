"""`pevo ship`."""

import shlex
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from prefect_evo.cli.common import emit, open_study
from prefect_evo.cli.flows import run_flow
from prefect_evo.cli.live import showing_progress
from prefect_evo.ship.delivery import ShipOptions, check_options
from prefect_evo.ship.rebase import rebase
from prefect_evo.ship.result import as_it_is, deliver_result, describe_ship_result


def ship(arguments: Namespace) -> None:
    patch = arguments.patch and str(Path(arguments.patch).resolve())
    options = ShipOptions(
        *(arguments.experiment, arguments.branch, arguments.onto, patch, arguments.push, arguments.pr),
        *(arguments.format, arguments.hooks, arguments.update),
    )
    with open_study(arguments) as study:
        experiment, onto = check_options(study, options)
        if arguments.as_is:
            result = deliver_result(study, options, as_it_is(study, experiment, options))
        else:
            rebase(study, experiment, onto)  # A conflict needs no server to be found.
            with showing_progress():
                where = {"repo": str(study.repo.root), "study": study.name}
                result = run_flow(
                    "ship", **where, **asdict(options), keep_all=arguments.keep_all, trim=arguments.trim
                )
    take = f"git merge {result['branch']}" if result["branch"] else f"git am {shlex.quote(result['patch'])}"
    emit(arguments, result, [*describe_ship_result(result), f"Next: {take}"])
