"""Experiments by hand, and tending the tree."""

from argparse import REMAINDER

from prefect_evo.cli.grammar.base import EXPERIMENT, Command, commands_of

_OPEN = "an experiment made by hand (default: the one whose workspace you are in)"


def add(command: Command) -> None:
    flag = command("new", "by_hand:new", "open an experiment, with a workspace", users_only=True).add_argument
    flag("-m", "--hypothesis", metavar="TEXT", default="", help="the idea, in one line")
    flag("--parent", metavar="EXPERIMENT", help="a kept one to build on (default: the strategy's choice)")
    flag("--from", dest="source", metavar="EXPERIMENT", help="start with this one's edit in the workspace")
    flag("--allow-dirty", action="store_true", help="go on although files in scope are not committed")

    flag = command("run", "by_hand:run", "the verdict on a workspace's edits", users_only=True).add_argument
    flag("experiment", nargs="?", metavar="EXPERIMENT", help=_OPEN)
    flag("-m", "--hypothesis", metavar="TEXT", default="", help="the idea, if it is new or has changed")

    flag = command("discard", "by_hand:discard", "give up edits unmeasured", users_only=True).add_argument
    flag("experiment", nargs="?", metavar="EXPERIMENT", help=_OPEN)
    flag("--reason", metavar="TEXT", default="", help="what later agents should know")

    flag = command("prune", "upkeep:prune", "take out a win and all below it", users_only=True).add_argument
    flag("experiment", metavar="EXPERIMENT", help=EXPERIMENT)
    flag("--reason", metavar="TEXT", default="", help="what later agents should know")
    flag("--exhausted", action="store_true", help="let it stay a win, and only stop building on it")
    flag = command("restore", "upkeep:restore", "undo a prune", users_only=True).add_argument
    flag("experiment", metavar="EXPERIMENT", help=EXPERIMENT)

    command("note", "actions:note", "tell every later agent something").add_argument("text", metavar="TEXT")
    flag = command("annotate", "actions:note", "add a remark on an experiment to later briefs").add_argument
    flag("experiment", metavar="EXPERIMENT", help=EXPERIMENT)
    flag("text", metavar="TEXT")
    flag("--task", metavar="ID", help="the task that it is about")

    _gates(commands_of(command("gate", None, "add, list and check gates")))
    flag = command(
        "try", "visits:attempt", "in a workspace: gates and one benchmark run", study=False
    ).add_argument
    flag("--gates-only", action="store_true", help="leave out the benchmark")
    summary = "in a workspace: run a command on its files, where they will be measured"
    flag = command("exec", "visits:execute", summary, study=False).add_argument
    flag("words", nargs=REMAINDER, metavar="COMMAND", help="words, or one string for the shell")

    flag = command(
        "gc", "upkeep:collect_garbage", "remove unused workspaces and sandboxes", users_only=True
    ).add_argument
    flag("--dry-run", action="store_true", help="only list them")
    flag("--backend", metavar="SPEC", help="look for our sandboxes there too")
    flag = command("reset", "upkeep:reset", "start the study afresh", users_only=True).add_argument
    flag("--yes", action="store_true", help="do not ask")
    flag("--erase", action="store_true", help="delete what it held, instead of keeping it under another name")


def _gates(gate: Command) -> None:
    flag = gate(
        "add", "actions:add_gate", "add a gate for all later descendants of an experiment"
    ).add_argument
    flag("experiment", metavar="EXPERIMENT", help=EXPERIMENT)
    flag("--name", required=True)
    flag("--command", metavar="CMD", required=True)
    flag("--phase", metavar="before|after", default="before", help="relative to the benchmark")
    flag = gate(
        "list", "actions:list_gates", "the gates that an experiment's children must pass"
    ).add_argument
    flag("experiment", nargs="?", default="best", metavar="EXPERIMENT", help=EXPERIMENT)
    flag = gate("check", "by_hand:check_gate", "run an experiment's gates, and record nothing").add_argument
    flag("experiment", nargs="?", metavar="EXPERIMENT", help="default: the workspace you are in, or the best")
