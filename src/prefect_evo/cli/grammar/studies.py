"""Starting a study, running it, and reading and shipping what it found."""

from argparse import BooleanOptionalAction

from prefect_evo.cli.grammar.base import EXPERIMENT, Command, commands_of


def add(command: Command) -> None:
    for group in (_starting, _optimize, _reading, _shipping, _importing):
        group(command)


def _starting(command: Command) -> None:
    command("demo", "demo:demo", "optimize a small real problem, with no key and no network", study=False)

    flag = command("init", "init:init", "describe a study in pevo.toml").add_argument
    flag("--benchmark", metavar="CMD", help="the command that prints the score")
    flag("--goal", metavar="min|max", help="whether lower or higher is better")
    flag("--objective", metavar="TEXT", help="what agents should aim for, in words")
    flag("--metric", metavar="NAME", help="the figure that is the score, or wall-time")
    for name, metavar, meaning in (
        ("--gate", "CMD", "must pass before the benchmark runs"),
        ("--gate-after", "CMD", "must pass after the benchmark has run"),
        ("--limit", "RULE", "a bound on another metric, such as 'memory <= 512'"),
        ("--edit", "GLOB", "only these paths may change"),
        ("--protect", "GLOB", "these paths may not change"),
        ("--link", "PATH", "ignored data that workspaces need"),
        ("--pass-env", "NAME", "a model key that benchmarks and gates may see"),
    ):
        flag(name, metavar=metavar, action="append", help=f"{meaning} (repeatable)")
    flag("--setup", metavar="CMD", help="installs what the other commands need; cached")
    flag("--holdout", metavar="CMD", help="a second benchmark, hidden from agents")
    flag("--timeout", metavar="SECONDS", help="for each command (default 1800)")
    flag("--noise", metavar="auto|deterministic|noisy", help="declare it, instead of measuring it")
    flag("--max-repeats", metavar="N", type=int, help="cap the pairs of runs that confirm a noisy win")
    flag("--lanes", metavar="N", type=int, help="how many noisy timings may run at once (default 1)")
    flag("--confine", action="store_const", const=True, help="run commands under bubblewrap")
    flag("--no-check", dest="check", action="store_const", const=False, help="never run pevo check first")
    flag("--agent", metavar="SPEC", action="append", help="the default for pevo optimize (repeatable)")
    flag("--backend", metavar="SPEC", help="where to measure, as for pevo optimize")
    flag("--model", metavar="PROVIDER:NAME", help="the verifier, and the agent unless another is given")

    summary = "have an agent write a benchmark, gates and pevo.toml on a branch"
    flag = command("discover", "discover:discover", summary, study=False, users_only=True).add_argument
    flag("goal", metavar="GOAL", help="what should get better, in words")
    flag("--agent", metavar="SPEC", help="as for pevo optimize (default: the first host on PATH)")
    flag("--model", metavar="PROVIDER:NAME", help="the reviewer, and the agent unless another is given")
    flag("--agent-timeout", metavar="TIME", help="for each agent call (default 20m)")
    flag("--confine", action="store_true", help="run the agent and its commands under bubblewrap")
    flag("--yes", action="store_true", help="merge the branch without asking")

    flag = command("check", "check:check", "see that the benchmark and gates notice broken code").add_argument
    flag("--backend", metavar="SPEC", help="where to measure, if not where the study does")
    flag("--allow-dirty", action="store_true", help="go on although files in scope are not committed")


def _optimize(command: Command) -> None:
    flag = command("optimize", "optimize:optimize", "run experiments until a stop rule is met").add_argument
    agents = "a host such as claude-code, tuner, model:PROVIDER:NAME, command:SHELL or block:TYPE/NAME"
    flag("--agent", metavar="SPEC", action="append", help=f"{agents} (repeatable: they share the run)")
    flag("--experiments", metavar="N", type=int, help="how many more to run (default 30)")
    flag("--parallel", metavar="N", type=int, help="how many may be in flight (default 2)")
    backends = "worktree (default), pool:PATHS, ssh:HOSTS, manual:PREFIX, modal, e2b, daytona, ray:ADDRESS"
    flag("--backend", metavar="SPEC", help=f"where to measure: {backends}, dask:ADDRESS or block:TYPE/NAME")
    flag("--sandboxes", metavar="N", type=int, help="the most at once (default: as many as are needed)")
    strategies = "argmax (default), top-k, epsilon-greedy, softmax, pareto-per-task or weighted"
    flag("--strategy", metavar="NAME", help=strategies)
    flag("--stall", metavar="N", type=int, help="stop after N without a new best; 0 never does (default 15)")
    flag("--seed", metavar="N", type=int, help="makes the search's choices repeatable")
    flag("--target", metavar="SCORE", type=float, help="stop once the best is this good")
    flag("--time-limit", metavar="TIME", help="such as 90s, 20m or 8h (the default)")
    flag("--max-tokens", metavar="N", type=int, help="stop once models have used this many")
    flag("--max-dollars", metavar="N", type=float, help="stop once models have cost this much")
    flag("--agent-timeout", metavar="TIME", help="for each agent call (default 20m)")
    flag("--combine", action=BooleanOptionalAction, help="merge wins from different branches (default: on)")
    flag(
        "--refine", metavar="N", type=int, help="the tuner's tries at constants that a win marks (default 8)"
    )
    flag(
        "--escalate", action=BooleanOptionalAction, help="try ultracode before a stall ends it (default: on)"
    )
    flag("--rebase", action="store_true", help="start a new epoch from HEAD")
    flag("--follow", metavar="BRANCH", help="if it has moved, start from it and try unshipped wins again")
    flag("--allow-dirty", action="store_true", help="go on although files in scope are not committed")
    flag("--no-check", dest="check", action="store_false", help="skip pevo check before a new epoch")


def _reading(command: Command) -> None:
    command("status", "overview:status", "the best result so far, and how far to trust it")
    command("tree", "overview:tree", "every experiment under its parent")
    frontier = command(
        "frontier", "overview:frontier", "the kept experiments, with their chance to be extended"
    )
    frontier.add_argument("--strategy", metavar="NAME", help="another strategy than the study's")
    command("scratchpad", "overview:scratchpad", "the brief that the next agent would get")

    show = command("show", "evidence:show", "one experiment with its evidence")
    diff = command("diff", "evidence:diff", "what an experiment changed; without one, the whole gain")
    logs = command("logs", "evidence:logs", "the output of an experiment's agent, gates and benchmark")
    traces = command("traces", "evidence:traces", "what the benchmark recorded of each task")
    for parser in (show, diff, logs, traces):
        parser.add_argument(
            "experiment", nargs="?", metavar="EXPERIMENT", help=f"{EXPERIMENT} (default: best)"
        )
    traces.add_argument("task", nargs="?", metavar="TASK", help="only this one, in full")
    diff.add_argument("other", nargs="?", metavar="OTHER", help="show the way from EXPERIMENT to this one")
    for parser in (show, logs):
        parser.add_argument("--holdout", action="store_true", help="add the held-out check; not for agents")


def _shipping(command: Command) -> None:
    flag = command(
        "report", "report:report", "what was gained, how, at what cost, and what failed"
    ).add_argument
    flag("--format", metavar="text|markdown|html|json|csv", help="default: by the file's suffix, or text")
    flag("-o", "--output", metavar="FILE", help="write it here")
    flag("--publish", action="store_true", help="also keep it as an artifact in Prefect")

    summary = "measure a win again, and put it on a branch"
    flag = command("ship", "ship:ship", summary, users_only=True).add_argument
    flag("experiment", nargs="?", default="best", metavar="EXPERIMENT", help="another kept experiment")
    flag("--branch", metavar="NAME", help="default: pevo/STUDY-EXPERIMENT")
    flag("--onto", metavar="BRANCH", default="HEAD", help="what it is meant for (default: HEAD)")
    flag("--keep-all", action="store_true", help="drop no step of it")
    flag("--trim", action="store_true", help="also drop files and lines that no gate or benchmark needs")
    flag("--as-is", action="store_true", help="its own commits on the study's base, with no measuring")
    flag("--patch", metavar="FILE", help="write a patch for git am, and make no branch")
    flag("--push", nargs="?", const="origin", metavar="REMOTE", help="push the branch (default: to origin)")
    flag("--pr", action="store_true", help="push it, and open a pull request with gh")


def _importing(command: Command) -> None:
    source = commands_of(command("import", None, "make a study of another tool's work"))
    evo = source("evo", "importing:evo", "the run in this repository's .evo", users_only=True)
    evo.add_argument("--run", metavar="NAME", help="such as run_0001 (default: the active one)")
    summary = "an initial program and its evaluator"
    flag = source("openevolve", "importing:openevolve", summary, users_only=True).add_argument
    flag("folder", metavar="DIR", help="holds evaluator.py and initial_program.*")
    flag("--program", metavar="FILE", help="if it has another name")
    flag("--config", metavar="FILE", help="default: config.yaml, or the first config*.yaml")
    flag("--python", metavar="CMD", help="the interpreter that has the evaluator's packages")
