"""`pevo up`, and `pevo dashboard`, which serves one part of it."""

import contextlib
import os
import shlex
import signal
import socket
import sys
import time
import webbrowser
from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

from prefect_evo.cli.common import emit, open_study, remark
from prefect_evo.cli.live import showing_progress
from prefect_evo.errors import PevoError
from prefect_evo.hooks import dispatch, locations, repos
from prefect_evo.process.locks import first_free, try_lock
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.project import cache_dir, find_repo
from prefect_evo.service import server
from prefect_evo.service.children import Child, prefect_server
from prefect_evo.steering.automation import nightly_studies
from prefect_evo.text import listing

DEFAULT_PORT = 4200
_RETENTION = {
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs,orphans",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(30 * 86400),
}
"""Prefect deletes finished runs after this long. The results are in each repository's store."""
_CLOSING_SECONDS = 40
"""For runs to end as cancelled. Prefect gives each 30 s before it kills it."""
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def up(arguments: Namespace) -> None:
    for number in _ENDING:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _end)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        if not stack.enter_context(try_lock(Path(locations.in_state(), "up.lock"))):
            raise PevoError("pevo up is running already.", "use that one: it serves all your repositories.")
        remark("Starting.")
        stack.enter_context(supervised())
        stack.enter_context(showing_progress())
        _run(arguments, stack)
    remark("Stopped.")


def dashboard(arguments: Namespace) -> None:
    from prefect_evo.dashboard.app import serve

    root, port = str(find_repo(Path.cwd()).root), server.chosen_port(arguments.port, server.DASHBOARD_PORT)
    url = server.dashboard_url(port)
    if arguments.study:
        with open_study(arguments) as study:
            url += f"#{urlencode({'repo': root, 'study': study.name})}"
    with contextlib.suppress(KeyboardInterrupt), socket.create_server(("127.0.0.1", port)) as listener:
        emit(arguments, {"url": url}, [f"Dashboard: {url}", "Ctrl-C stops it."])
        sys.stdout.flush()
        if arguments.open:
            webbrowser.open(url)
        serve(listener, lambda: [root])


def print_deployments(arguments: Namespace) -> None:
    text = (files("prefect_evo") / "prefect.yaml").read_text(encoding="utf-8")
    emit(arguments, {"prefect.yaml": text}, [text.rstrip()])


def _end(*_: object) -> None:
    for number in _ENDING:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _run(arguments: Namespace, stack: contextlib.ExitStack) -> None:
    # The children run in another folder, where a relative path would mean something else.
    os.environ.update(DO_NOT_TRACK="1", PEVO_STATE_DIR=locations.state_dir(), PEVO_CACHE_DIR=str(cache_dir()))
    from prefect_evo.cli.server import configured_server

    nightly = _nightly_arguments(arguments.nightly)
    repo = place.root if (place := locations.locate(".")) and place.has_study else ""
    if repo:
        repos.register(repo)
    own = None
    joined = None if arguments.port else configured_server()
    if joined:
        client, urls = joined
    else:
        listener = stack.enter_context(server.listen(arguments.port, server.last_port() or DEFAULT_PORT))
        port, auth = server.port_of(listener), server.lasting_auth()
        locations.write(server.state_path("port"), str(port))
        urls = {"api": server.api_url(port), "ui": server.api_url(port).removesuffix("/api")}
        client = {
            "PREFECT_API_URL": urls["api"],
            "PREFECT_API_AUTH_STRING": auth,
            "PREFECT_API_KEY": "",
            "PREFECT_UI_URL": urls["ui"],
        }
        own = _own_server(listener, auth, client)
        stack.callback(own.stop, 2)
    runner = _runner(client, [repo, *nightly])
    stack.callback(runner.stop, _CLOSING_SECONDS)
    sender = Child(
        "event-sender",
        [sys.executable, "-I", "-S", dispatch.LAUNCHER, "--background", "deliver", "--stay"],
        client,
        lambda pid: dispatch.has_sender(),
    )
    stack.callback(sender.stop, 0.5)

    dashboard, urls["dashboard"] = _dashboard(arguments, repo, client)
    stack.callback(dashboard.stop, 1)
    stack.callback(dashboard.interrupt_children, _CLOSING_SECONDS)  # Such as a ship from the page.
    stack.callback(remark, "Stopping. A run under way is cancelled first.")

    announced = False
    while True:
        shown = dashboard.tend()
        if (own is None or own.tend()) and runner.tend():
            if sender.tend() and shown and not announced:
                if own:
                    stack.enter_context(first_free([server.state_path("server.lock")]))
                _announce(arguments, urls, own=bool(own))
                announced = True
        else:
            sender.stop(0.5)  # An event that came before its trigger would start nothing.
        time.sleep(0.2)


def _own_server(listener: socket.socket, auth: str, client: dict[str, str]) -> Child:
    # Its database is its own: another server on the user's could start our runs without a password.
    home = server.own_home("prefect")
    env = {
        **client,
        **{name: os.environ.get(name, value) for name, value in _RETENTION.items()},
        **home,
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": f"{home['PREFECT_HOME']}/ui",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }
    return prefect_server(listener, auth, env)


def _dashboard(arguments: Namespace, repo: str, client: dict[str, str]) -> tuple[Child, str]:
    usual = 0 if arguments.port == server.DASHBOARD_PORT else server.DASHBOARD_PORT
    port = server.chosen_port(arguments.dashboard_port, usual, "--dashboard-port")
    argv = [sys.executable, "-P", "-m", "prefect_evo.dashboard.app", str(port), repo]
    child = Child("dashboard", argv, client, lambda pid: server.is_held_by(pid, port))
    return child, server.dashboard_url(port)


def _runner(client: dict[str, str], arguments: list[str]) -> Child:
    env = {
        **client,
        "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(server.HEARTBEAT_SECONDS),
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
    argv = [sys.executable, "-P", "-m", "prefect_evo.service.serving", *arguments]
    ready = server.state_path("runner.ready")
    ready.unlink(missing_ok=True)
    return Child("runner", argv, env, lambda pid: locations.read(ready) == str(pid))


def _nightly_arguments(cron: str | None) -> list[str]:
    if cron is None:
        return []
    from prefect.client.schemas.schedules import CronSchedule

    cron = cron.strip().lower()
    try:
        if cron not in ("on", "off"):
            CronSchedule(cron=cron)
    except ValueError:
        fix = 'give --nightly on, off, or cron such as "0 2 * * *".'
        raise PevoError(f"{cron!r} is no schedule.", fix) from None
    return [cron]


def _announce(arguments: Namespace, urls: dict[str, str], *, own: bool) -> None:
    auth_file, due = server.state_path("auth"), nightly_studies()[0]
    lines = [f"Dashboard:   {urls['dashboard']}", f"Prefect UI:  {urls['ui']}", f"Prefect API: {urls['api']}"]
    if own:
        lines += [
            f"The UI's password is in {auth_file}. Other pevo commands find this server by themselves.",
            "To point the prefect command at it:",
            f"  export PREFECT_API_URL={urls['api']}",
            f'  export PREFECT_API_AUTH_STRING="$(cat {shlex.quote(str(auth_file))})"',
        ]
    lines.append(f"Events may name: {listing(repos.registered(), 10) or 'no repository yet (pevo register)'}")
    if arguments.nightly not in (None, "off"):
        names = listing((f"{repo.root.name}/{config.name}" for repo, config in due), 10)
        lines.append(f"Nightly: {names or 'no study yet (pevo config set automation.nightly true)'}")
    lines.append("Ready. Ctrl-C stops it.")
    emit(arguments, {**urls, "auth_file": str(auth_file) if own else None}, lines)
    sys.stdout.flush()
