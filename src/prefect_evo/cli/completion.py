"""`pevo completion`."""

from argparse import Namespace

import shtab

from prefect_evo.cli.common import emit
from prefect_evo.cli.parser import build_parser


def completion(arguments: Namespace) -> None:
    script = shtab.complete(build_parser(), arguments.shell)
    emit(arguments, {"script": script}, [script])
