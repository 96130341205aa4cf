"""Playing in a child process, with limits on its time and memory, and on what it may touch."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import select
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

_MOST_MEMORY = 2 * 1024**3
_GRACE_SECONDS = 2
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_OF_OS = "chmod chown exec fork forkpty kill killpg link mkdir posix_spawn remove rename rmdir spawn symlink"
_DENIED = {f"os.{name}" for name in [*_OF_OS.split(), "system", "truncate", "utime"]}
_DENIED |= {f"socket.{name}" for name in ("bind", "connect", "getaddrinfo", "gethostbyname", "sendto")}
_DENIED |= {"socket.sendmsg", "socket.gethostbyaddr", "subprocess.Popen", "webbrowser.open"}


class Stopped(BaseException):
    """No handler of the played code should catch it."""


def in_child(work: Callable[[], Iterator[Any]], limit: float) -> Iterator[Any]:
    """What `work` yields in a child. If that dies, or one item takes too long, the last says so."""
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        _serve(work, writer)
    os.close(writer)
    try:
        with open(reader, "rb", buffering=0) as pipe:
            yield from _items(pipe, limit + _GRACE_SECONDS)
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def limited(play: Callable[[], Any], seconds: float) -> Any:
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds, 0.2)
            return play()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except Stopped as stopped:
        return {"stopped": str(stopped)}
    except MemoryError:
        return {"stopped": "memory"}


def _items(pipe: Any, patience: float) -> Iterator[Any]:
    pending = b""
    while select.select([pipe], [], [], patience)[0]:
        chunk = pipe.read(1 << 20)
        if not chunk:
            yield {"stopped": "crash"}
            return
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            if not line:
                return
            yield json.loads(line)
    yield {"stopped": "time"}


def _serve(work: Callable[[], Iterator[Any]], writer: int) -> None:
    try:
        with open(writer, "w") as pipe:
            _confine()
            for item in work():
                print(json.dumps(item, separators=(",", ":")), file=pipe, flush=True)
            print(file=pipe)
    except BaseException:  # noqa: BLE001 - the parent sees a crash.
        traceback.print_exc(file=sys.__stderr__)
    os._exit(0)


def _confine() -> None:
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, _time_out)
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as file:  # macOS has no cap.
        most = int(file.read().split()[0]) * resource.getpagesize() + _MOST_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    sys.addaudithook(_audit)


def _time_out(*_: object) -> None:
    raise Stopped("time")


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event == "open":
        is_denied = args[2] & _WRITING and args[0] != os.devnull
    else:
        is_denied = event in _DENIED or (event == "sqlite3.connect" and args[0] != ":memory:")
    if is_denied:
        raise Stopped("denied")
