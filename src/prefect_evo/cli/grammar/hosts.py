"""Putting pevo into a coding agent."""

from prefect_evo.cli.grammar.base import Command

_HOSTS = "claude-code, codex, cursor, hermes, openclaw, opencode or pi"


def add(command: Command) -> None:
    install, update, uninstall, doctor = (
        command(name, f"hosts:{name}", summary, study=False, users_only=True)
        for name, summary in (
            ("install", "add our skills, roles and hooks to a coding agent"),
            ("update", "bring what was installed up to this version"),
            ("uninstall", "take them out, and leave its settings as they were"),
            ("doctor", "prove that a host's hooks deliver, or name the fix"),
        )
    )
    for parser in (install, uninstall):
        parser.add_argument("host", metavar="HOST", help=_HOSTS)
        parser.add_argument("--user", action="store_true", help="for all your projects, not this one")
    for parser in (update, doctor):
        parser.add_argument("host", nargs="?", metavar="HOST", help="default: each that has pevo installed")
        parser.add_argument("--user", action="store_true", help="leave out what this project has")
    for parser in (install, update, uninstall):
        parser.add_argument("--force", action="store_true", help="also files of ours that you have edited")
    install.add_argument("--trust", action="store_true", help="have Codex trust our hooks, and this project")
    doctor.add_argument("--live", action="store_true", help="run the host for one turn, on your login")
