"""`pevo help`."""

from argparse import Namespace

from prefect_evo.cli.common import emit
from prefect_evo.cli.overview import GROUPS
from prefect_evo.cli.parser import build_parser


def show_help(arguments: Namespace) -> None:
    words = arguments.words
    parser = build_parser(words[0] if words else "help")
    if words:
        parser.parse_args([*words, "--help"])  # It prints the help and exits.
    lines = []
    for title, names in GROUPS.items():
        lines += [*parser.group_lines(title, names), ""]
    summaries = {name: command.description for name, command in parser.commands.items()}
    emit(arguments, summaries, [*lines, "pevo COMMAND --help explains one."])
