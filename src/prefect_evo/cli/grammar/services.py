"""Prefect's server, events and hosts."""

from argparse import BooleanOptionalAction

from prefect_evo.cli.grammar.base import Command, commands_of


def add(command: Command) -> None:
    summary = "run a Prefect server with our deployments and triggers"
    flag = command("up", "up:up", summary, study=False, users_only=True).add_argument
    flag("--port", metavar="N", type=int, help="Prefect's port (default: the last one, or 4200)")
    flag("--nightly", nargs="?", const="on", metavar="CRON|off", help="turn the schedule on (02:00) or off")
    flag("--dashboard-port", metavar="N", type=int, help="the dashboard's port (default 4300)")
    summary = "see and steer the search in a browser"
    flag = command("dashboard", "dashboard:dashboard", summary, users_only=True).add_argument
    flag("--port", metavar="N", type=int, help="on loopback (default 4300)")
    flag("--open", action="store_true", help="open it in your browser")
    command("deployments", "up:print_deployments", "print prefect.yaml, for prefect deploy", study=False)

    summary = "let events name this repository"
    flag = command("register", "events:register", summary, study=False, users_only=True).add_argument
    flag("--share-text", action=BooleanOptionalAction, help="whether its events carry prompts and tool input")
    flag("--remove", action="store_true", help="unregister it")
    flag = command(
        "request", "events:request", "ask for a run through an event", users_only=True
    ).add_argument
    flag("--experiments", metavar="N", type=int, help="fewer than the study's count")
    command("conversations", "events:list_conversations", "the host conversations here", study=False)
    flag = command("hook", "events:hook", "take one event of a host on stdin", study=False).add_argument
    flag("host", metavar="HOST", help="its name")
    _providers(commands_of(command("provider", None, "save, list and try backends as Prefect blocks")))


def _providers(provider: Command) -> None:
    flag = provider("add", "providers:add", "save a block", study=False, users_only=True).add_argument
    flag("kind", metavar="KIND", help="ssh, manual, modal, e2b, daytona, aws, azure, pool, ray or dask")
    flag("name", metavar="NAME")
    flag(
        "settings",
        nargs="*",
        metavar="KEY=VALUE",
        help="repeat a key for a list; a secret is env:NAME or file:PATH",
    )
    flag("--force", action="store_true", help="replace one of that name")
    provider("list", "providers:list_saved", "the saved ones", study=False, users_only=True)
    summary = "start a sandbox, send it HEAD, run a command and destroy it"
    flag = provider("check", "providers:check", summary, study=False, users_only=True).add_argument
    flag("spec", metavar="SPEC", help="as for pevo optimize --backend")
