"""The lanes of this machine, which keep other commands away from a timing."""

import contextlib
import socket
from collections.abc import Iterator, Sequence

from prefect_evo.process.locks import first_free
from prefect_evo.progress import long_step
from prefect_evo.repo.project import cache_dir
from prefect_evo.timesheet import Work
from prefect_evo.workspace.environment import held_device


@contextlib.contextmanager
def take_lane(lanes: int, gpus: Sequence[str], *, alone: bool) -> Iterator[int]:
    """All studies of this machine share the lanes. With GPUs, a lane is one of them, held alone."""
    folder = cache_dir() / "locks" / socket.gethostname()
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as waiting:
        waiting.enter_context(
            long_step("Waiting for a GPU" if gpus else "Waiting for other runs", Work.WAITING)
        )
        if gpus:
            number = stack.enter_context(first_free([folder / f"gpu-{name}" for name in gpus[:lanes]]))
            token = held_device.set(gpus[number])
            stack.callback(held_device.reset, token)
        else:
            # Whoever waits holds the queue, so a stream of gates cannot starve a timing.
            with first_free([folder / "queue"]):
                paths = [folder / f"lane-{number}" for number in range(lanes)]
                for path in (path for path in paths if not path.exists()):
                    path.touch(0o600)  # A confined `pevo try` can lock them, but not create them.
                number = stack.enter_context(first_free(paths, shared=not alone))
        waiting.close()
        yield number
