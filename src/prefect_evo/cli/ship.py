"""`pevo ship`."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from prefect_evo.cli.common import emit, open_study
from prefect_evo.cli.flows import run_flow
from prefect_evo.cli.live import showing_progress
from prefect_evo.core.ship.placing import place
from prefect_evo.core.ship.request import Request, admit_request
from prefect_evo.core.ship.shipment import as_it_is, hand_over
from prefect_evo.core.ship.wording import describe_shipment


def ship(arguments: Namespace) -> None:
    patch = arguments.patch and str(Path(arguments.patch).resolve())
    request = Request(
        arguments.experiment, arguments.branch, arguments.onto, patch, arguments.push, arguments.pr
    )
    with open_study(arguments) as study:
        experiment, onto = admit_request(study, request)
        if arguments.as_is:
            shipment = hand_over(study, request, as_it_is(study, experiment))
        else:
            place(study, experiment, onto)  # A conflict needs no server to be found.
            with showing_progress():
                where = {"repo": str(study.repo.root), "study": study.name}
                shipment = run_flow(
                    "ship", **where, **asdict(request), keep_all=arguments.keep_all, trim=arguments.trim
                )
    emit(arguments, shipment, describe_shipment(shipment))
