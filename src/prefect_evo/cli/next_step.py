"""The line with which a command ends: what to run next. It goes to stderr, so that output can be piped."""

import contextlib
from argparse import Namespace

from prefect_evo.cli.common import among_agents, open_study, remark
from prefect_evo.errors import PevoError
from prefect_evo.outcome import Status

_BY_STATE = {
    *("status", "report", "tree", "show", "diff", "logs", "traces", "profile", "frontier", "scratchpad"),
    *("optimize", "pull", "wait", "run", "discard", "abort", "prune", "restore", "note", "annotate"),
    *("withdraw", "directives", "resume", "reset", "config set", "config unset", "gate add", "gate check"),
    *("gate list", "config", "gc", "accept"),
}
"""The commands after which the study's state says what comes next."""
_FIXED = {
    "pause": "pevo resume lets it go on.",
    "stop": "pevo wait --for run returns once it has ended.",
    "direct": "pevo directives shows when agents have read it.",
    "push": "pevo pull opens it in another clone.",
    "recover": "pevo status shows what the study has now.",
    "register": "pevo up serves the events of registered repositories.",
    "update": "pevo doctor checks the hooks.",
    "provider check": "pevo optimize --backend SPEC measures there.",
    "provider list": "pevo provider check SPEC tries one.",
    "deployments": "save this as prefect.yaml, and run prefect deploy --all.",
}
"""The other commands name their next step themselves, or are read by a program."""


def name_next_step(arguments: Namespace) -> None:
    command = arguments.prog.removeprefix("pevo ")
    if arguments.json or among_agents():
        return
    with contextlib.suppress(PevoError):
        if step := _by_state(arguments) if command in _BY_STATE else _FIXED.get(command):
            remark(f"Next: {step}")


def _by_state(arguments: Namespace) -> str:
    flag = f" --study {arguments.study}" if arguments.study else ""
    with open_study(arguments) as study:
        if study.live_run():
            return f"pevo dashboard{flag} shows the run as it goes, and pevo stop{flag} ends it."
        best = study.best() if study.latest_epoch() else None
        leader = study.wins(study.epoch(), held=True)[0] if best and study.held() else None
        if leader and leader.status is Status.HELD:
            named = f"{leader.id}{flag}"
            step = f"pevo show {named} shows its price, and pevo accept {named} accepts it."
            return f"{step} pevo ship{flag} takes {best.id} without it." if best and best.parent else step
        if best and best.parent:
            return f"pevo dashboard{flag} shows the evidence, and pevo ship{flag} puts the gain on a branch."
    return f"pevo optimize{flag} searches for a gain."
