"""The line with which a command ends: what to run next. It goes to stderr, so that output can be piped."""

import contextlib
import shlex
from argparse import Namespace
from functools import partial

from prefect_evo.cli.common import among_agents, open_study, remark
from prefect_evo.errors import PevoError
from prefect_evo.outcome import Status
from prefect_evo.report.branches import hold_all_of, is_merged, shipped_branches
from prefect_evo.report.format import command
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study

_BY_STATE = {
    *("status", "report", "tree", "show", "diff", "logs", "traces", "profile", "frontier", "scratchpad"),
    *("optimize", "pull", "wait", "run", "discard", "abort", "prune", "restore", "note", "annotate"),
    *("withdraw", "directives", "resume", "reset", "config set", "config unset", "gate add", "gate check"),
    *("gate list", "config", "gc", "accept"),
}
"""The commands after which the study's state says what comes next."""
_LIST_HELD_WINS = {"status", "optimize"}
"""These print each held win with its price and the command that accepts it."""
_OF_STUDY = {
    "stop": ("wait --for run", "returns once it has ended."),
    "direct": ("directives", "shows when agents have read it."),
    "push": ("pull", "opens it in another clone."),
}
"""The next command on the same study, and what it does."""
_FIXED = {
    "recover": "pevo status shows what the study has now.",
    "register": "pevo up serves the events of registered repositories.",
    "update": "pevo doctor checks the hooks.",
    "provider check": "pevo optimize --backend SPEC measures there.",
    "provider list": "pevo provider check SPEC tries one.",
    "deployments": "save this as prefect.yaml, and run prefect deploy --all.",
}
"""The commands that take no study. The others name their next step themselves, or are read by a program."""


def name_next_step(arguments: Namespace) -> None:
    done = arguments.prog.removeprefix("pevo ")
    if arguments.json or among_agents():
        return
    if done in _FIXED:
        remark(f"Next: {_FIXED[done]}")
    elif done in _BY_STATE or done in _OF_STUDY:
        with contextlib.suppress(PevoError), open_study(arguments) as study:
            remark(f"Next: {_next_on(study, done)}")


def _next_on(study: Study, done: str) -> str:
    pevo = partial(command, study.name)
    if done in _OF_STUDY:
        words, effect = _OF_STUDY[done]
        return f"{pevo(*words.split())} {effect}"
    if study.live_run():
        return f"{pevo('dashboard')} shows the run as it goes, and {pevo('stop')} ends it."
    best = study.best() if study.latest_epoch() else None
    leader = study.wins(study.epoch(), held=True)[0] if best and study.held() else None
    if leader and leader.status is Status.HELD:
        step = f"{pevo('show', leader.id)} shows its price, and {pevo('accept', leader.id)} accepts it."
        if done in _LIST_HELD_WINS:
            step = f"{pevo('show', leader.id)} shows the evidence for the held win."
        return f"{step} {pevo('ship')} takes {best.id} without it." if best and best.parent else step
    if best and best.parent:
        return _next_with_win(study, best)
    return f"{pevo('optimize')} searches for a gain."


def _next_with_win(study: Study, best: Experiment) -> str:
    pevo = partial(command, study.name)
    if is_merged(study, best):
        return f"{best.id} is merged. {pevo('optimize', '--rebase')} searches on from your latest commit."
    for branch in shipped_branches(study):
        if hold_all_of(study, best, [branch]):
            return f"{best.id} has shipped. git merge {shlex.quote(branch.name)} takes it."
    return f"{pevo('dashboard')} shows the evidence, and {pevo('ship')} puts the gain on a branch."
