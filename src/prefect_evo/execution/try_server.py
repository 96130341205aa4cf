"""How an agent's try gets to its run, and the answer back."""

import contextlib
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import ValidationError

from prefect_evo.errors import Interrupted, PevoError
from prefect_evo.execution.tries import TryRequest, TryResult
from prefect_evo.hooks import locations
from prefect_evo.process.locks import try_lock
from prefect_evo.process.supervisor import supervised
from prefect_evo.process.threads import in_background, repeating
from prefect_evo.workspace.files import emptied
from prefect_evo.workspace.local import Workspace

_POLL_SECONDS = 0.1
_LONGEST_REQUEST = 200_000


@contextlib.contextmanager
def serving_tries(workspace: Workspace, run: Callable[[TryRequest, Path], TryResult]) -> Iterator[None]:
    """The try server: an agent asks its run through files, so it needs no key, network or right.

    It writes only in its scratch folder. We answer beside that, where a confined agent can only read.
    """
    replies, requests = emptied(workspace.folder / "replies"), workspace.scratch / "requests"
    done = threading.Event()
    (waiting := replies / "waiting").touch(0o600)

    def serve() -> None:
        while not done.wait(_POLL_SECONDS):
            for name in locations.names_in(requests):
                if re.fullmatch("[0-9a-f]{32}", name) and not (replies / name).exists():
                    with _stopped_unless_awaited(waiting):
                        answer = _answer(requests / name, emptied(replies / name), run)
                    locations.write(replies / name / "answer", answer.model_dump_json())

    with try_lock(replies / "lock"), supervised() as supervisor:
        server = in_background(serve)
        try:
            yield
        finally:
            done.set()
            server.join(0.05)
            if server.is_alive():  # The agent left in the middle of a try.
                supervisor.stop()
                server.join()


@contextlib.contextmanager
def _stopped_unless_awaited(waiting: Path) -> Iterator[None]:
    """Stop a try once no client holds the lock, so that one which a host gave up blocks no later one."""

    def watch() -> None:
        with try_lock(waiting) as free:
            if free:
                supervisor.stop()

    with supervised() as supervisor, repeating(5 * _POLL_SECONDS, watch):
        yield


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
    with try_lock(replies / "waiting", shared=True, wait=True), following(replies / name):
        locations.write(workspace.scratch / "requests" / name, asked.model_dump_json())
        while not (answer := locations.read(replies / name / "answer")):
            with try_lock(replies / "lock", shared=True) as free:
                if free:
                    raise PevoError("The run that this workspace belongs to has ended.", "use pevo new.")
            time.sleep(_POLL_SECONDS)
    return TryResult.model_validate_json(answer)
