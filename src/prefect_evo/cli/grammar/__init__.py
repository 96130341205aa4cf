"""The commands and their flags. Scripts depend on them, so none is ever renamed or removed."""

from argparse import ArgumentParser

from prefect_evo.cli.grammar import by_hand, hosts, services, steering, studies, tasks
from prefect_evo.cli.grammar.base import commands_of


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "pevo", description="Coding agents try ideas in parallel; only provably better changes survive."
    )
    command = commands_of(parser)
    for group in (studies, tasks, by_hand, steering, services, hosts):
        group.add(command)
    return parser
