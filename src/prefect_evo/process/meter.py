"""A launcher that measures one command: python3 -I -S meter.py LC_CTYPE OPTION=VALUE... -- COMMAND...

It is a process of its own because a child's peak memory starts at that of whatever started it.
It also runs in sandboxes, so it needs only Python 3.6, and imports little so as to start quickly.

report=FILE    where the figures go, as a name and a number on each line
count=1        count instructions, with hardware counters or else with Valgrind
meet=FOLDER    share one core with another meter: start with it, and keep the core busy until it has ended
side=0|1       which of the two this is
tell=1         give both to the command, in PEVO_MEETING and PEVO_SIDE
core=N lane=N lanes=N    which of the lane's cores they share
"""

import _thread
import fcntl
import os
import sys
import time

_MEETING_SECONDS = 120
NO_COUNTER = "pevo: counting instructions needs perf with hardware counters, or valgrind, on PATH."


def main() -> None:
    ctype, *words = sys.argv[1:]
    options = dict(word.split("=", 1) for word in words[: words.index("--")])
    command, folder = words[words.index("--") + 1 :], os.path.dirname(options["report"])
    if not ctype:  # Python sets it for itself where the locale is C.
        os.environ.pop("LC_CTYPE", None)
    if "count" in options:
        command = _counter(folder) + command
    own = _meet(options) if "meet" in options else None
    if "tell" in options:
        os.environ.update(PEVO_MEETING=options["meet"], PEVO_SIDE=options["side"])
    runnable = []  # type: list[int]
    started = time.perf_counter()
    child = _start(command)
    if own is None and os.path.exists("/proc/thread-self/children"):
        _thread.start_new_thread(_watch, (child, runnable))
    _, status, used = os.wait4(child, 0)
    figures = {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": used.ru_utime + used.ru_stime,
        "peak_bytes": used.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        "machine_bytes": _machine_bytes(),
    }
    seen = runnable[:]
    if own is not None:
        os.close(own)
        _fill(options)
    if seen:
        figures["parallel"] = sum(number > 1 for number in seen) / len(seen)
        figures["waiting"] = seen.count(0) / len(seen)
    if "count" in options and not status:
        figures["instructions"] = _counted(folder)
    if not os.path.isdir(folder):
        sys.exit("pevo: the command removed the folder for its results.")
    with open(options["report"], "w") as report:
        report.writelines(f"{name} {value!r}\n" for name, value in figures.items())
    if os.WIFSIGNALED(status):
        _default_signals(os.WTERMSIG(status))
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def _machine_bytes() -> int:
    """0 where Python was built without these names, as on some Macs. Only sharing a core needs it."""
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (ValueError, OSError):
        return 0


def _start(command: "list[str]") -> int:
    child = os.fork()
    if not child:
        _default_signals(13, 25)  # Python ignores SIGPIPE and SIGXFSZ, and a command would inherit that.
        os.execvp(command[0], command)
    return child


def _default_signals(*numbers: int) -> None:
    signal = __import__("_signal")  # The module `signal` takes as long to import as Python to start.
    for number in set(numbers) - {signal.SIGKILL}:
        signal.signal(number, signal.SIG_DFL)


def _watch(child: int, runnable: "list[int]") -> None:
    """Count the command's threads that want a core. Unlike CPU time, other load does not change that."""
    while True:
        time.sleep(0.004 * (1 + len(runnable) / 25))
        runnable.append(_runnable(str(child)))


def _runnable(process: str) -> int:
    number = 0
    try:
        for thread in os.listdir(f"/proc/{process}/task"):
            with open(f"/proc/{process}/task/{thread}/stat", "rb") as stat:
                number += stat.read().rpartition(b") ")[2].startswith(b"R")
            with open(f"/proc/{process}/task/{thread}/children") as children:
                number += sum(map(_runnable, children.read().split()))
    except OSError:  # It has just ended.
        pass
    return number


def _meet(options: "dict[str, str]") -> int:
    """Move to the core and wait for the other side. Returns a lock that says that this side is running."""
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        cores = cores[int(options["lane"]) :: int(options["lanes"])] or cores
        os.sched_setaffinity(0, {cores[int(options["core"]) % len(cores)]})
    os.makedirs(options["meet"], exist_ok=True)
    path = os.path.join(options["meet"], options["side"])
    own = os.open(path + ".new", os.O_CREAT | os.O_RDWR, 0o600)
    fcntl.flock(own, fcntl.LOCK_EX)
    os.rename(path + ".new", path)
    deadline = time.monotonic() + _MEETING_SECONDS
    while not os.path.exists(_other_side(options)):
        if time.monotonic() > deadline:
            sys.exit("pevo: the other run of the pair never started.")
        time.sleep(0.001)
    return own


def _fill(options: "dict[str, str]") -> None:
    """Take this side's share of the core until the other has ended, or the rest of it would look fast."""
    other = os.open(_other_side(options), os.O_RDONLY)
    while True:
        try:
            fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            sorted(map(str, range(2000)))


def _other_side(options: "dict[str, str]") -> str:
    return os.path.join(options["meet"], str(1 - int(options["side"])))


def _counter(folder: str) -> "list[str]":
    """The words that go before a command to count its instructions, and those of its children."""
    import shutil
    import subprocess

    os.environ.setdefault("PYTHONHASHSEED", "0")
    perf = ["perf", "stat", "-x;", "-e", "instructions:u", "-o", f"{folder}/count.perf", "--"]
    if shutil.which("perf"):
        failed = subprocess.call([*perf, "true"], stderr=subprocess.DEVNULL)
        if not failed and _counted(folder):
            return perf
    if not shutil.which("valgrind"):
        sys.exit(NO_COUNTER)
    stem = folder.replace("%", "%%")
    files = [f"--cachegrind-out-file={stem}/count.%p", f"--log-file={stem}/valgrind.%p"]
    return ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes", "--vgdb=no", *files]


def _counted(folder: str) -> int:
    total = 0
    for name in (name for name in os.listdir(folder) if name.startswith("count.")):
        with open(os.path.join(folder, name), "rb") as lines:
            for line in lines:
                figure = line[len(b"summary:") :] if line.startswith(b"summary:") else b""
                figure = line.partition(b";")[0] if name == "count.perf" else figure.strip()
                total += int(figure) if figure.isdigit() else 0
    return total


if __name__ == "__main__":
    main()
