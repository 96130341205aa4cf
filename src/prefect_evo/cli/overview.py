"""`pevo --help`, which fits on one screen, the list of all commands, and `pevo --version`."""

import difflib
import re
from argparse import Action, ArgumentParser
from typing import Any, NoReturn

_START = {"Start here": "demo init optimize dashboard ship"}
_FIRST_SCREEN = {**_START, "Along the way": "discover check status accept stop"}
GROUPS = {
    **_START,
    "Set up a study": "discover check config gate import",
    "Read the results": "status report tree show diff logs traces profile frontier scratchpad",
    "Steer a run": "pause resume stop abort wait direct directives withdraw note annotate prune restore",
    "Compare ways to search": "suite",
    "Judge a held win": "accept",
    "Work by hand": "new run discard compare",
    "Inside a workspace": "try exec undo continue ack",
    "Tasks with no benchmark": "ultracode chat",
    "Run unattended, or elsewhere": "up push pull provider request register deployments",
    "Use it from your coding agent": "install update uninstall doctor conversations hook",
    "Upkeep": "gc recover reset completion help",
}
"""Each command, once."""


class MainParser(ArgumentParser):
    """The parser of `pevo` itself, which lists its commands in groups."""

    @property
    def commands(self) -> dict[str, ArgumentParser]:
        return next(action.choices for action in self._actions if isinstance(action.choices, dict))

    def format_help(self) -> str:
        lines = ["usage: pevo COMMAND [OPTIONS]", "", str(self.description)]
        for title, names in _FIRST_SCREEN.items():
            lines += ["", *self.group_lines(title, names)]
        lines += [
            "",
            "pevo help lists all commands, and pevo COMMAND --help explains one.",
            "pevo --version prints the version.",
            "",
        ]
        return "\n".join(lines)

    def group_lines(self, title: str, names: str) -> list[str]:
        width = max(map(len, self.commands))
        return [f"{title}:", *(f"  {one:<{width}} {self.commands[one].description}" for one in names.split())]

    def error(self, message: str) -> NoReturn:
        if "required: COMMAND" in message:
            self.exit(2, self.format_help())
        if typed := re.search(r"COMMAND: invalid choice: '(.*?)'", message):
            close = difflib.get_close_matches(typed[1].lower(), self.commands, n=1)
            fix = f"did you mean pevo {close[0]}?" if close else "pevo help lists them."
            self.exit(2, f"Error: There is no command {typed[1]!r}.\nFix: {fix}\n")
        super().error(message)


class PrintVersion(Action):
    def __call__(self, parser: ArgumentParser, *unused: Any, **options: Any) -> None:
        from importlib.metadata import version  # It takes longer to load than the rest of the parser.

        print(f"pevo {version('prefect-evo')}")
        parser.exit()
