"""Commands about events: which repositories they may name, who sends them, and asking for a run."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import NoReturn

from prefect_evo.cli.common import emit, open_study
from prefect_evo.errors import PevoError
from prefect_evo.hooks import buffer, dispatch, repos
from prefect_evo.hooks.conversations import conversations
from prefect_evo.repo.project import find_repo, place_of
from prefect_evo.text import listing


def register(arguments: Namespace) -> None:
    root = str(find_repo(Path.cwd()).root)
    repos.register(root, share_text=arguments.share_text, remove=arguments.remove)
    allowed = repos.registered().get(root)
    line = f"No event may name {root}."
    if allowed:
        text = "may carry" if allowed["share_text"] else "carry no"
        line = f"Events may name {root}. They {text} prompts or file text."
    emit(arguments, {"repo": root, "registered": bool(allowed), **(allowed or {})}, [line])


def request(arguments: Namespace) -> None:
    from prefect_evo.config.load import load_config
    from prefect_evo.report.events import study_event
    from prefect_evo.steering.automation import require_requests_allowed

    with open_study(arguments) as study:
        config = load_config(study.repo.root, study.name, {"experiments": arguments.experiments})
        require_requests_allowed(config)
        if not dispatch.start_sender():
            fix = "start pevo up, or set PREFECT_API_URL."
            raise PevoError("No Prefect server would get the request.", fix)
        repos.register(str(study.repo.root))
        event = study_event(study, "pevo.optimize.requested", {"experiments": arguments.experiments})
    if not (event_id := buffer.append(*event)):
        raise PevoError("The buffer of events is full.", "see that the Prefect server can be reached.")
    dispatch.start_sender()
    emit(arguments, {"event": event_id}, ["Requested. pevo wait --for run returns when the run has ended."])


def list_conversations(arguments: Namespace) -> None:
    views = conversations(place_of(find_repo(Path.cwd())))
    lines = [
        f"{view['id']}  {'live' if view['live'] else 'ended'}  {listing(view['workspaces'])}".rstrip()
        for view in views
    ]
    emit(arguments, views, lines or ["No host has reported a conversation here."])


def hook(arguments: Namespace) -> NoReturn:
    os.execv(sys.executable, [sys.executable, "-I", "-S", dispatch.LAUNCHER, arguments.host])
