"""`pevo dashboard`."""

import contextlib
import socket
import sys
import webbrowser
from argparse import Namespace
from pathlib import Path
from urllib.parse import urlencode

from prefect_evo.cli.common import emit, open_study
from prefect_evo.dashboard.app import serve
from prefect_evo.repo.project import find_repo
from prefect_evo.service import server


def dashboard(arguments: Namespace) -> None:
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
