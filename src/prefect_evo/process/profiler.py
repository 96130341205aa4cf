"""Starts cProfile or tracemalloc in the Python processes of one command, as their `sitecustomize`.

It runs in the user's own interpreter and in sandboxes, so it needs only Python 3.7 and no package.
Each process leaves folded stacks in `$PEVO_PROFILE.PID`.
"""

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Rows = Iterator[tuple[list[tuple[str, int, str]], float]]


def start_timing() -> "Callable[[], Rows]":
    import cProfile

    profiler = cProfile.Profile()
    profiler.enable()
    # Before Python 3.12, pytest-benchmark takes away a profiler that it sees, and cannot put this one back.
    sys.getprofile = lambda: None

    def rows() -> "Rows":
        """cProfile knows only direct callers. Above those, each function is put under its heaviest caller."""
        profiler.create_stats()
        stats: Any = profiler.stats
        # Nothing goes above a script: `exec` runs imports too, and may have spent longer on those.
        imported = _imported_files()
        scripts = {one for one in stats if one[2] == "<module>" and one[0] not in imported}
        for function, (_, _, own, _, callers) in stats.items():
            for caller, figures in callers.items() or [(None, (0, 0, own, 0))]:
                stack = [function]
                while caller in stats and stack[-1] not in scripts and len(stack) < 100:
                    stack.append(caller)
                    above = [(one[3], name) for name, one in stats[caller][4].items() if name not in stack]
                    caller = max(above)[1] if above else None
                yield stack[::-1], figures[2] * 1e6

    return rows


def _imported_files() -> "set[str]":
    found = set()
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), type(sys)) and name not in ("__main__", "__mp_main__"):
            # Asked in this way, a module that loads lazily stays unloaded.
            found.add(object.__getattribute__(module, "__dict__").get("__file__"))
    return found


def start_tracing_memory() -> "Callable[[], Rows]":
    import threading
    import tracemalloc

    largest: list[Any] = [0, None]
    ended = threading.Event()

    def look() -> None:
        size = tracemalloc.get_traced_memory()[0]
        if size > 1.25 * largest[0]:
            snapshot = tracemalloc.take_snapshot()
            largest[:] = size, snapshot

    def watch() -> None:
        while not ended.wait(0.005):
            look()

    def rows() -> "Rows":
        ended.set()
        watcher.join()
        look()
        tracemalloc.stop()
        for one in largest[1].statistics("traceback"):
            if not any(frame.filename == tracemalloc.__file__ for frame in one.traceback):
                yield [(frame.filename, frame.lineno, "") for frame in one.traceback], one.size

    watcher = threading.Thread(target=watch, daemon=True)
    tracemalloc.start(12)
    watcher.start()
    return rows


def start() -> None:
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    others = [one for one in sys.path if os.path.abspath(one) != os.path.dirname(os.path.abspath(__file__))]
    usual = PathFinder.find_spec(__name__, others)
    if usual and usual.loader:
        usual.loader.exec_module(module_from_spec(usual))
    target = os.environ["PEVO_PROFILE"]
    rows = start_tracing_memory() if os.environ["PEVO_PROFILE_MODE"] == "memory" else start_timing()

    @atexit.register
    def write() -> None:
        with open(f"{target}.{os.getpid()}", "w", encoding="utf-8", errors="replace") as file:
            for stack, weight in rows():
                frames = (f"{name} ({path}:{line})" if path != "~" else name for path, line, name in stack)
                file.write(f"{';'.join(frames)} {weight:.0f}\n")


if __name__ == "sitecustomize" and "PEVO_PROFILE" in os.environ:
    start()
