"""The try server: an agent asks its run for `pevo try` through files, so it needs no key and no network.

It writes only in its scratch folder. We answer beside that, where a confined agent can only read.
"""

import contextlib
import contextvars
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import ValidationError

from prefect_evo.core.errors import Interrupted, PevoError
from prefect_evo.core.execution.tries import TryRequest, TryResult
from prefect_evo.core.process.locks import try_lock
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.workspace.files import emptied
from prefect_evo.core.workspace.local import Workspace
from prefect_evo.hooks import locations

_POLL_SECONDS = 0.2
_LONGEST_REQUEST = 200_000


@contextlib.contextmanager
def serving_tries(workspace: Workspace, run: Callable[[TryRequest, Path], TryResult]) -> Iterator[None]:
    replies, requests = emptied(workspace.folder / "replies"), workspace.scratch / "requests"

    done = threading.Event()

    def serve() -> None:
        while not done.wait(_POLL_SECONDS):
            for name in locations.names_in(str(requests)):
                if re.fullmatch("[0-9a-f]{32}", name) and not (replies / name).exists():
                    answer = _answer(requests / name, emptied(replies / name), run)
                    locations.write(str(replies / name / "answer"), answer.model_dump_json())

    with try_lock(replies / "lock"), supervised() as supervisor:
        server = threading.Thread(target=contextvars.copy_context().run, args=(serve,), daemon=True)
        server.start()
        try:
            yield
        finally:
            done.set()
            server.join(0.05)
            if server.is_alive():  # The agent left in the middle of a try.
                supervisor.stop()
                server.join()


def _answer(request: Path, logs: Path, run: Callable[[TryRequest, Path], TryResult]) -> TryResult:
    try:
        if request.is_symlink() or not request.is_file() or request.stat().st_size > _LONGEST_REQUEST:
            return TryResult(code=1, report="The command is too long.")
        return run(TryRequest.model_validate_json(request.read_bytes()), logs)
    except (PevoError, OSError, ValidationError, Interrupted) as error:
        return TryResult(code=1, report=f"It could not be run, which is not your edit's fault: {error}")


def ask_try_server(
    workspace: Workspace,
    asked: TryRequest,
    following: Callable[[Path], contextlib.AbstractContextManager[None]],
) -> TryResult:
    """Send a request to the run, and wait for its result.

    `following` is given the folder of the logs, for as long as the try lasts.
    """
    name, replies = uuid.uuid4().hex, workspace.folder / "replies"
    locations.write(str(workspace.scratch / "requests" / name), asked.model_dump_json())
    with following(replies / name):
        while not (answer := locations.read(str(replies / name / "answer"))):
            with try_lock(replies / "lock", shared=True) as free:
                if free:
                    raise PevoError("The run that this workspace belongs to has ended.", "use pevo new.")
            time.sleep(_POLL_SECONDS)
    return TryResult.model_validate_json(answer)
