"""The commands and their flags. Those of settings are declared on their fields, in `config.schema`."""

from argparse import REMAINDER, SUPPRESS, ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from typing import Any

from prefect_evo.cli.overview import MainParser, PrintVersion

Command = Callable[..., ArgumentParser]
EXPERIMENT = "an id such as exp-0007, its number, `best` or `baseline`"
_OPEN = "an experiment made by hand (default: the one whose workspace you are in)"
_HOSTS = "claude-code, codex, cursor, hermes, openclaw, opencode or pi"
_TABLES = {"init": "", "compare": "", "optimize": "search", "ultracode": "ultracode"}
"""The commands that have flags for the settings of a table of pevo.toml."""


def commands_of(parent: ArgumentParser, *, required: bool = True) -> Command:
    choices = parent.add_subparsers(
        title="commands", metavar="COMMAND", required=required, parser_class=ArgumentParser
    )

    def command(
        name: str, handler: str | None, summary: str, *, study: bool = True, users_only: bool = False
    ) -> ArgumentParser:
        """Add a command.

        `handler` is `module:function`. A command for `users_only` is refused to the loop's own agents.
        """
        parser = choices.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if handler:
            parser.set_defaults(handler=handler, users_only=users_only, prog=parser.prog)
            # Below a parent that has these flags too, what was given there must stand.
            given: dict[str, Any] = {} if required else {"default": SUPPRESS}
            parser.add_argument("--json", action="store_true", help="print JSON alone on stdout", **given)
            if study:
                meaning = "the study, if not the current one"
                parser.add_argument("--study", metavar="NAME", help=meaning, **given)
        return parser

    return command


def build_parser(typed: str | None = None) -> MainParser:
    """With `typed`, only that command gets the flags of its settings, since they are slow to load."""
    summary = "Coding agents try ideas in parallel; only provably better changes survive."
    parser = MainParser("pevo", description=summary)
    parser.add_argument("--version", action=PrintVersion, nargs=0, help="print the version")
    command = commands_of(parser)
    for group in (_starting, _reading, _shipping, _ultracode, _manual, _steering, _services, _hosts):
        group(command)
    for name in ("optimize", "ship", "push", "pull"):
        meaning = "read a GitHub token from stdin, and give it to git and gh alone"
        parser.commands[name].add_argument("--with-token", action="store_true", help=meaning)
    for name, table in _TABLES.items():
        if typed in (None, name):
            from prefect_evo.cli.setting_flags import add_setting_flags

            add_setting_flags(parser.commands[name], table)
    return parser


def _starting(command: Command) -> None:
    command("demo", "demo:demo", "watch it work on a small project, with no key and no network", study=False)

    flag = command(
        "init", "init:init", "find your benchmark, tests and agent, and write pevo.toml"
    ).add_argument
    flag(
        "--for", dest="slow_command", metavar="COMMAND", help="make this command faster, and keep its output"
    )
    flag("--from-profile", metavar="FILE", help="aim at what this profile of production spends its time on")
    summary = "print a script that completes commands"
    flag = command("completion", "completion:completion", summary, study=False).add_argument
    flag("shell", choices=("bash", "zsh", "fish", "tcsh"))
    flag = command("help", "help:show_help", "list all commands, or explain one", study=False).add_argument
    flag("words", nargs="*", metavar="COMMAND", help="such as ship, or gate add")

    summary = "measure two git refs against each other; exits with 3 if the new one is worse"
    flag = command("compare", "measuring:compare", summary, users_only=True).add_argument
    flag("old", metavar="OLD", help="a branch, a tag or a commit")
    flag("new", metavar="NEW", help="another")
    flag("--bisect", action="store_true", help="name the commit between them that made it worse")
    flag("--format", metavar="text|markdown|json", help="default: text")
    flag("--markdown", dest="format", action="store_const", const="markdown", help="as --format markdown")

    summary = "have an agent write a benchmark, gates and pevo.toml on a branch"
    flag = command("discover", "discover:discover", summary, study=False, users_only=True).add_argument
    flag("goal", metavar="GOAL", help="what should get better, in words")
    flag("--from-profile", metavar="FILE", help="a profile of production, which the benchmark must be like")
    flag("--agent", metavar="SPEC", help="as for pevo optimize (default: the first host on PATH)")
    flag("--model", metavar="PROVIDER:NAME", help="the reviewer, and the agent unless another is given")
    flag("--agent-timeout", metavar="TIME", help="for each agent call (default 20m)")
    flag("--confine", action=BooleanOptionalAction, help="isolate the agent too, or nothing at all")
    flag("--pass-env", metavar="NAME", action="append", help="a key that the benchmark may use (repeatable)")
    _budget_flags(flag)
    flag("--yes", action="store_true", help="merge the branch without asking")

    summary = "see that the benchmark and gates notice broken code"
    flag = command("check", "measuring:check", summary).add_argument
    flag("--backend", metavar="SPEC", help="where to measure, if not where the study does")
    flag("--again", action="store_true", help="calibrate afresh, although that was done in the last day")
    flag("--allow-dirty", action="store_true", help="go on although files in scope are not committed")

    summary = "have agents try ideas, and keep those that prove better"
    flag = command("optimize", "optimize:optimize", summary).add_argument
    flag("--rebase", action="store_true", help="start a new epoch from HEAD")
    flag("--follow", metavar="BRANCH", help="if it has moved, start from it and try unshipped wins again")
    flag("--allow-dirty", action="store_true", help="go on although files in scope are not committed")
    flag("--no-check", dest="check", action="store_false", help="skip pevo check before a new epoch")
    flag("--keep-pushing", action="store_true", help="push the study to origin every ten minutes")

    summary = "run problems, settings and seeds as studies, and compare them"
    flag = command("suite", "suite:suite", summary, study=False, users_only=True).add_argument
    flag("file", metavar="FILE", help="a TOML file with the problems, the settings, the budget and the seeds")
    flag("--no-run", action="store_true", help="only show the results so far")

    source = commands_of(command("import", None, "make a study of another tool's work"))
    evo = source("evo", "importing:evo", "the run in this repository's .evo", users_only=True)
    evo.add_argument("--run", metavar="NAME", help="such as run_0001 (default: the active one)")
    for layout, handler, summary in (
        ("openevolve", "openevolve", "an initial program and its evaluator"),
        ("skydiscover", "openevolve", "the same, in SkyDiscover's layout"),
        ("algotune", "algotune", "a task in your copy of AlgoTune"),
        ("harbor", "harbor", "a task in Harbor's format, run without its container"),
    ):
        problem = source(layout, f"importing:{handler}", summary, users_only=True)
        problem.set_defaults(layout=layout)
        flag = problem.add_argument
        flag("folder", metavar="DIR", help="the problem's folder")
        flag("--python", metavar="CMD", help="the interpreter that has the evaluator's packages")
        if handler == "openevolve":
            flag("--program", metavar="FILE", help="default: initial_program.*")
            flag("--config", metavar="FILE", help="default: config.yaml, or the first config*.yaml")
        if handler == "algotune":
            flag("--size", metavar="N", type=int, help="the problem's size n (default: AlgoTune's own)")
        else:
            meaning = "object, if the aim is one best construction (default: quality)"
            flag(
                "--score-kind", choices=("quality", "object"), type=str.lower, default="quality", help=meaning
            )


def _reading(command: Command) -> None:
    command("status", "reading:status", "the best result so far, and how far to trust it")
    command("tree", "reading:tree", "every experiment under its parent")
    summary = "the kept experiments, with their chance to be extended"
    frontier = command("frontier", "reading:frontier", summary)
    frontier.add_argument("--strategy", metavar="NAME", help="another strategy than the study's")
    frontier.add_argument("--trade-offs", action="store_true", help="those that nothing beats on all metrics")
    command("scratchpad", "reading:scratchpad", "the brief that the next agent would get")

    show = command("show", "reading:show", "one experiment with its evidence")
    diff = command("diff", "reading:diff", "what an experiment changed; without one, the whole gain")
    logs = command("logs", "reading:logs", "the output of an experiment's agent, gates and benchmark")
    traces = command("traces", "reading:traces", "what the benchmark recorded of each task")
    profile = command("profile", "measuring:profile", "the hot spots of an experiment, or of your workspace")
    meaning = f"{EXPERIMENT} (default: best)"
    for parser in (show, diff, logs, traces, profile):
        parser.add_argument("experiment", nargs="?", metavar="EXPERIMENT", help=meaning)
    traces.add_argument("task", nargs="?", metavar="TASK", help="only this one, in full")
    profile.add_argument("--function", metavar="NAME", default="", help="show this one line by line")
    profile.add_argument("--again", action="store_true", help="take a new one, although one is stored")
    diff.add_argument("--mine", action="store_true", help="in a workspace: what you have changed there")
    diff.add_argument("other", nargs="?", metavar="OTHER", help="show the way from EXPERIMENT to this one")
    for parser in (show, logs):
        parser.add_argument("--holdout", action="store_true", help="add the held-out check; not for agents")


def _shipping(command: Command) -> None:
    summary = "what was gained, how, at what cost, and what failed"
    flag = command("report", "report:report", summary).add_argument
    flag("--format", metavar="text|markdown|html|json|csv", help="default: by the file's suffix, or text")
    flag("-o", "--output", metavar="FILE", help="write it here")
    flag("--publish", action="store_true", help="also keep it as an artifact in Prefect")

    summary = "measure a win again, and put it on a branch"
    flag = command("ship", "ship:ship", summary, users_only=True).add_argument
    flag("experiment", nargs="?", default="best", metavar="EXPERIMENT", help="another kept experiment")
    flag("--branch", metavar="NAME", help="default: pevo/STUDY-EXPERIMENT")
    flag("--onto", metavar="BRANCH", default="HEAD", help="what it is meant for (default: HEAD)")
    flag("--keep-all", action="store_true", help="drop nothing, even with --trim")
    flag("--trim", action="store_true", help="drop files and lines that no gate or benchmark needs")
    flag("--as-is", action="store_true", help="its own commits on the study's base, with no measuring")
    flag("--split", action="store_true", help="one branch for each independent win")
    flag("--revise", metavar="TEXT", help="have an agent answer this review, in a new commit on the branch")
    flag("--no-polish", dest="polish", action="store_false", help="have no model polish or describe it")
    flag("--agent", metavar="SPEC", help="who polishes or revises (default: the study's model)")
    flag("--max-dollars", metavar="DOLLARS", type=float, help="what models may cost (default: as the search)")
    meaning = "format with this, or with `none` (default: the repository's own formatter)"
    flag("--format", nargs="?", const="auto", metavar="CMD", help=meaning)
    flag("--hooks", action="store_true", help="run the repository's pre-commit hooks")
    flag("--patch", metavar="FILE", help="write a patch for git am, and make no branch")
    flag("--push", nargs="?", const="origin", metavar="REMOTE", help="push the branch (default: to origin)")
    flag("--pr", action="store_true", help="push it, and open a pull request with gh")
    meaning = "replace the branch pevo/STUDY. With --split --pr, look after up to three pull requests"
    flag("--update", action="store_true", help=meaning)

    summary = "send the study to a git remote, or write it to a file"
    push = command("push", "sharing:push", summary, users_only=True)
    pull = command("pull", "sharing:pull", "get the study from a git remote or a file", users_only=True)
    meaning = "a name or a URL (default: origin)"
    for parser in (push, pull):
        where = parser.add_mutually_exclusive_group().add_argument
        where("remote", nargs="?", default="origin", metavar="REMOTE", help=meaning)
        where("--file", metavar="FILE", help="one file, in place of a remote")
    push.add_argument("--holdout", action="store_true", help="send the held-out output too")
    meaning = "if both have changed, keep theirs under a new name"
    push.add_argument("--replace", action="store_true", help=meaning)
    flag = pull.add_argument
    flag("--trust", action="store_true", help="agree to the gates, probes and settings that come with it")
    flag("--replace", action="store_true", help="if both have changed, keep yours under a new name")
    flag("--optional", action="store_true", help="succeed even if the study is not there yet")


def _budget_flags(flag: Callable[..., object]) -> None:
    flag("--max-dollars", metavar="DOLLARS", type=float, help="what models may cost (default 10)")
    flag("--max-tokens", metavar="N", type=int, help="how many tokens models may use")
    lifts = "have no budget unless one is given"
    flag("--no-default-budget", dest="default_budget", action="store_const", const=False, help=lifts)


def _ultracode(command: Command) -> None:
    summary = "solve one task from several angles at once"
    ultracode = command("ultracode", "ultracode:ultracode", summary, study=False, users_only=True)
    flag = ultracode.add_argument
    flag("task", metavar="TASK", help="what is to be done, in words; - reads it from stdin")
    flag("--solver-model", metavar="NAME", action="append", help="the solvers' model (repeatable: in turn)")
    flag("--synth-model", metavar="NAME", help="the synthesizer's model")
    flag("--gate", metavar="CMD", action="append", help="must pass (default: the study's, or your tests)")
    flag("--agent-timeout", metavar="TIME", help="for each agent run (default 20m)")
    _budget_flags(flag)
    flag("--confine", action=BooleanOptionalAction, help="isolate hosts too, or nothing at all")

    chat = command("chat", "chat:chat", "talk to a model; /ultra fans out", study=False, users_only=True)
    for parser in (ultracode, chat):
        who = parser.add_mutually_exclusive_group().add_argument
        who("--model", metavar="PROVIDER:NAME", help="default: llm.model")
        who("--agent", metavar="SPEC", help="a host such as claude-code, in place of a model")


def _manual(command: Command) -> None:
    flag = command("new", "manual:new", "open an experiment, with a workspace", users_only=True).add_argument
    flag("-m", "--hypothesis", metavar="TEXT", default="", help="the idea, in one line")
    flag("--parent", metavar="EXPERIMENT", help="a kept one to build on (default: the strategy's choice)")
    flag("--from", dest="source", metavar="EXPERIMENT", help="start with this one's edit in the workspace")
    flag("--allow-dirty", action="store_true", help="go on although files in scope are not committed")

    flag = command("run", "manual:run", "the verdict on a workspace's edits", users_only=True).add_argument
    flag("experiment", nargs="?", metavar="EXPERIMENT", help=_OPEN)
    flag("-m", "--hypothesis", metavar="TEXT", default="", help="the idea, if it is new or has changed")

    flag = command("discard", "manual:discard", "give up edits unmeasured", users_only=True).add_argument
    flag("experiment", nargs="?", metavar="EXPERIMENT", help=_OPEN)
    flag("--reason", metavar="TEXT", default="", help="what later agents should know")

    flag = command("prune", "cleanup:prune", "take out a win and all below it", users_only=True).add_argument
    flag("experiment", metavar="EXPERIMENT", help=EXPERIMENT)
    flag("--reason", metavar="TEXT", default="", help="what later agents should know")
    flag("--exhausted", action="store_true", help="let it stay a win, and only stop building on it")
    flag = command("accept", "steering:accept", "take a held win at its price", users_only=True).add_argument
    flag("experiment", metavar="EXPERIMENT", help=EXPERIMENT)
    flag("--reason", metavar="TEXT", default="", help="why the price is worth it")
    flag = command("restore", "cleanup:restore", "undo a prune", users_only=True).add_argument
    flag("experiment", metavar="EXPERIMENT", help=EXPERIMENT)

    command("note", "steering:note", "tell every later agent something").add_argument("text", metavar="TEXT")
    flag = command("annotate", "steering:note", "add a remark on an experiment to later briefs").add_argument
    flag("experiment", metavar="EXPERIMENT", help=EXPERIMENT)
    flag("text", metavar="TEXT")
    flag("--task", metavar="ID", help="the task that it is about")

    trying = command("try", "tries:try_files", "in a workspace: gates and one benchmark run", study=False)
    only = trying.add_mutually_exclusive_group().add_argument
    only("--gates-only", action="store_true", help="leave out the benchmark")
    only("--benchmark-only", action="store_true", help="leave out the gates, and show the output")
    summary = "in a workspace: run a command on its files, where they will be measured"
    flag = command("exec", "tries:execute", summary, study=False).add_argument
    flag("--both", action="store_true", help="run it on the parent's code too, and show any difference")
    flag("words", nargs=REMAINDER, metavar="COMMAND", help="words, or one string for the shell")
    flag = command("undo", "tries:undo", "in a workspace: take back your changes", study=False).add_argument
    flag("paths", nargs="*", metavar="PATH", help="only in these files or folders")
    flag("--to", metavar="EXPERIMENT", help="take that experiment's files, whatever its verdict")
    summary = "for an agent: start the next experiment from this edit, whatever it scores"
    flag = command("continue", "tries:go_on", summary, study=False).add_argument
    flag("text", nargs="?", default="", metavar="TEXT", help="what you will do next")

    summary = "remove unused workspaces and sandboxes"
    flag = command("gc", "cleanup:collect_garbage", summary, users_only=True).add_argument
    flag("--dry-run", action="store_true", help="only list them")
    flag("--backend", metavar="SPEC", help="look for our sandboxes there too")
    summary = "mend a damaged store from its backup"
    command("recover", "cleanup:recover", summary, study=False, users_only=True)
    flag = command("reset", "cleanup:reset", "start the study afresh", users_only=True).add_argument
    flag("--yes", action="store_true", help="do not ask")
    flag("--erase", action="store_true", help="delete what it held, instead of keeping it under another name")

    gate = commands_of(command("gate", None, "add, list and check gates"))
    summary = "add a gate for all later descendants of an experiment"
    flag = gate("add", "steering:add_gate", summary).add_argument
    flag("experiment", metavar="EXPERIMENT", help=EXPERIMENT)
    flag("--name", required=True)
    flag("--command", metavar="CMD", required=True)
    flag("--phase", metavar="before|after", default="before", help="relative to the benchmark")
    summary = "the gates that an experiment's children must pass"
    flag = gate("list", "steering:list_gates", summary).add_argument
    flag("experiment", nargs="?", default="best", metavar="EXPERIMENT", help=EXPERIMENT)
    flag = gate("check", "manual:check_gate", "run an experiment's gates, and record nothing").add_argument
    flag("experiment", nargs="?", metavar="EXPERIMENT", help="default: the workspace you are in, or the best")


def _steering(command: Command) -> None:
    for order, summary in (
        ("pause", "start no new experiment until resume"),
        ("resume", "let a paused run go on"),
        ("stop", "end the run once its experiments in flight have finished"),
    ):
        command(order, "steering:order", summary, users_only=True).set_defaults(order=order)
    flag = command("abort", "steering:abort", "end one experiment at once", users_only=True).add_argument
    flag("experiment", nargs="?", metavar="EXPERIMENT", help="default: the one whose workspace you are in")

    flag = command("direct", "steering:direct", "send agents an instruction", users_only=True).add_argument
    flag("experiment", nargs="?", metavar="EXPERIMENT", help="only those who work on this one, or below it")
    flag("text", metavar="TEXT")
    flag("--wait", action="store_true", help="until it is acknowledged")
    flag("--timeout", metavar="TIME", default="10m", help="for --wait (default 10m)")
    command("directives", "steering:list_directives", "each directive: queued, delivered or acknowledged")
    for parser in (
        command("ack", "steering:acknowledge", "confirm that a directive was read"),
        command("withdraw", "steering:withdraw", "take a directive back", users_only=True),
    ):
        parser.add_argument("directive", metavar="ID")

    summary = "until there is a verdict, or something else happens"
    flag = command("wait", "steering:wait", summary).add_argument
    flag("experiment", nargs="?", metavar="EXPERIMENT", help=EXPERIMENT)
    conditions = "experiments, run, process=PID, log-growth=PATH, gpu-idle[=N] or gpu-active[=N] (repeatable)"
    flag("--for", dest="until", metavar="WHAT", action="append", default=[], help=conditions)
    flag("--count", metavar="N", type=int, default=1, help="how many experiments")
    flag("--quiet", metavar="TIME", default="2m", help="how long a log or a GPU must rest (default 2m)")
    flag("--timeout", metavar="TIME", default="1h", help="then exit with 124 (default 1h)")

    config = commands_of(command("config", "settings:show", "show or change the settings"), required=False)
    config("get", "settings:show", "one setting").add_argument("key", metavar="KEY")
    flag = config("set", "settings:change", "change a setting in pevo.toml", users_only=True).add_argument
    flag("key", metavar="KEY", help="such as search.strategy")
    flag("value", metavar="VALUE", help="text, or a TOML value such as a list")
    flag = config("unset", "settings:change", "go back to the default", users_only=True).add_argument
    flag("key", metavar="KEY")


def _services(command: Command) -> None:
    summary = "run a Prefect server with our deployments and triggers"
    flag = command("up", "up:up", summary, study=False, users_only=True).add_argument
    flag("--port", metavar="N", type=int, help="Prefect's port (default: the last one, or 4200)")
    flag("--nightly", nargs="?", const="on", metavar="CRON|off", help="turn the schedule on (02:00) or off")
    flag("--dashboard-port", metavar="N", type=int, help="the dashboard's port (default 4300)")
    summary = "see and steer the search in a browser"
    flag = command("dashboard", "up:dashboard", summary, users_only=True).add_argument
    flag("--port", metavar="N", type=int, help="on loopback (default 4300)")
    flag("--open", action="store_true", help="open it in your browser")
    command("deployments", "up:print_deployments", "print prefect.yaml, for prefect deploy", study=False)

    summary = "let events name this repository"
    flag = command("register", "events:register", summary, study=False, users_only=True).add_argument
    flag("--share-text", action=BooleanOptionalAction, help="whether its events carry prompts and tool input")
    flag("--remove", action="store_true", help="unregister it")
    summary = "ask for a run through an event"
    flag = command("request", "events:request", summary, users_only=True).add_argument
    flag("--experiments", metavar="N", type=int, help="fewer than the study's count")
    command("conversations", "events:list_conversations", "the host conversations here", study=False)
    flag = command("hook", "events:hook", "take one event of a host on stdin", study=False).add_argument
    flag("host", metavar="HOST", help="its name")

    provider = commands_of(command("provider", None, "save, list and try backends as Prefect blocks"))
    flag = provider("add", "providers:add", "save a block", study=False, users_only=True).add_argument
    flag("kind", metavar="KIND", help="ssh, manual, modal, e2b, daytona, aws, azure, pool, ray or dask")
    flag("name", metavar="NAME")
    meaning = "repeat a key for a list; a secret is env:NAME or file:PATH"
    flag("settings", nargs="*", metavar="KEY=VALUE", help=meaning)
    flag("--force", action="store_true", help="replace one of that name")
    provider("list", "providers:list_saved", "the saved ones", study=False, users_only=True)
    summary = "start a sandbox, send it HEAD, run a command and destroy it"
    flag = provider("check", "providers:check", summary, study=False, users_only=True).add_argument
    flag("spec", metavar="SPEC", help="as for pevo optimize --backend")


def _hosts(command: Command) -> None:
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
