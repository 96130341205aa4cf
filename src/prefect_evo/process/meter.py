"""A launcher that measures one command: python3 -I -S meter.py LC_CTYPE OPTION=VALUE... -- COMMAND...

It is a process of its own because a child's peak memory starts at that of whatever started it.
It also runs in sandboxes, so it needs only Python 3.6, and imports little so as to start quickly.

report=FILE    where the figures go, as a name and a number on each line
count=1        count instructions, with hardware counters or else with Valgrind
meet=FOLDER    share the machine with another meter: start with it, and keep its share until it has ended
side=0|1       which of the two this is
tell=1         give both to the command, in PEVO_MEETING and PEVO_SIDE
core=N lane=N lanes=N    share this one of the lane's cores, where a process can be pinned
turns=1        take turns with the other instead: each stops its own command while the other's runs
"""

import _thread
import fcntl
import os
import sys
import time

TYPE_CHECKING = False  # The module `typing` is slow to import.
if TYPE_CHECKING:
    from collections.abc import Callable
    from resource import struct_rusage

    _Process = tuple[int, int, float]
    """A process's id, how many of its threads want a core, and the CPU seconds that it has used."""
    _Look = Callable[[int], list[_Process]]
    """Gives a process and its descendants."""

_signal = __import__("_signal")  # The module `signal` takes as long to import as Python to start.
_MEETING_SECONDS = 120
_TURN_SECONDS = 0.001
NO_COUNTER = "pevo: counting instructions needs perf with hardware counters, or valgrind, on PATH."


def main() -> None:
    ctype, *words = sys.argv[1:]
    options = dict(word.split("=", 1) for word in words[: words.index("--")])
    command, folder = words[words.index("--") + 1 :], os.path.dirname(options["report"])
    if not ctype:  # Python sets it for itself where the locale is C.
        os.environ.pop("LC_CTYPE", None)
    if "count" in options:
        command = _counter(folder) + command
    look, can_pin = _way_to_look(), _pin(options)
    own = _meet(options) if "meet" in options else None
    if "tell" in options:
        os.environ.update(PEVO_MEETING=options["meet"], PEVO_SIDE=options["side"])
    turns = _Turns(options, look) if look and "turns" in options else None
    runnable = []  # type: list[int]
    started = time.perf_counter()
    child = _start(command, own_group=bool(turns))
    if own is None and look:
        _thread.start_new_thread(_watch, (child, look, runnable))
    _, status, used = turns.run(child) if turns else os.wait4(child, 0)
    figures = {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": used.ru_utime + used.ru_stime,
        "peak_bytes": used.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        "machine_bytes": _machine_bytes(),
        "can_pin": int(can_pin),
        "can_watch": int(bool(look)),
        "left_group": int(bool(turns and turns.left_group)),
    }
    seen = runnable[:]
    if own is not None:
        os.close(own)
        _outlast(options)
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
    """0 where Python was built without these names, as on some Macs."""
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (ValueError, OSError):
        return 0


def _start(command: "list[str]", *, own_group: bool) -> int:
    child = os.fork()
    if own_group:  # Both do it, since either may come first.
        _unless_gone(os.setpgid, child, 0)
    if not child:
        _default_signals(13, 25)  # Python ignores SIGPIPE and SIGXFSZ, and a command would inherit that.
        os.execvp(command[0], command)
    return child


def _default_signals(*numbers: int) -> None:
    for number in set(numbers) - {_signal.SIGKILL}:
        _signal.signal(number, _signal.SIG_DFL)


def _unless_gone(act: "Callable[[int, int], None]", process: int, argument: int) -> None:
    """macOS refuses, where Linux says nothing, if a process has ended and is not yet waited for."""
    try:  # noqa: SIM105 - contextlib is slow to import.
        act(process, argument)
    except OSError:
        pass


class _Turns:
    """Lets a command run in every second turn. The two meters hand the turn over through named pipes.

    A turn is measured in the CPU time that the command gets, since on a busy machine equal times on the
    clock hold unequal shares of a core. Time in which it wants no core counts too, or a sleep would be free.
    Each meter signals only its own command, since isolation lets no signal pass from one to the other.
    """

    def __init__(self, options: "dict[str, str]", look: "_Look") -> None:
        """Returns at the start of this side's first turn."""
        to_first, to_second = (os.path.join(options["meet"], f"turn-{side}") for side in "01")
        self._look = look
        self.left_group = False
        """Whether a process of the command has left its group, and so goes on while that is stopped."""
        self._cpu_seconds = {}  # type: dict[int, float]
        self._lead = 0.0
        """How much more this side's turns have held than the other's, in all."""
        self._overslept = 0.0
        """Once the other has ended: by how much the waits in its place have been too long."""
        self._fills_a_core = options["side"] == "0" and sys.platform == "linux" and os.cpu_count() == 2
        """Linux leaves each side on a core of its own, and cores differ in speed. With one of two cores
        filled, it mostly keeps both sides on the other."""
        if options["side"] == "0":
            self._from_other = os.open(to_first, os.O_RDONLY)
            self._to_other = os.open(to_second, os.O_WRONLY)
        else:
            self._to_other = os.open(to_first, os.O_WRONLY)
            self._from_other = os.open(to_second, os.O_RDONLY)
            self._await_turn()

    def run(self, child: int) -> "tuple[int, int, struct_rusage]":
        """As `os.wait4`, for a child that leads a process group."""
        began = looked = time.perf_counter()
        _guard(child, stays_busy=self._fills_a_core)
        while True:
            time.sleep(max(-self._lead, 0) + _TURN_SECONDS / 2)
            ended = os.wait4(child, os.WNOHANG)
            if ended[0]:
                os.close(self._to_other)
                os.close(self._from_other)
                return ended
            processes, now = self._look(child), time.perf_counter()
            self.left_group |= any(_is_outside(pid, child) for pid, _, _ in processes)
            used = self._newly_used(processes)
            self._lead += used if _runnable(processes) else max(used, now - looked)
            looked = now
            if self._lead >= _TURN_SECONDS / 2:
                _unless_gone(os.killpg, child, _signal.SIGSTOP)
                self._hand_over(now - began)
                # The system counts the CPU time of a running process late.
                self._lead += self._newly_used(self._look(child))
                _unless_gone(os.killpg, child, _signal.SIGCONT)
                began = looked = time.perf_counter()

    def _newly_used(self, processes: "list[_Process]") -> float:
        used = sum(seconds - self._cpu_seconds.get(pid, 0) for pid, _, seconds in processes)
        self._cpu_seconds.update((pid, seconds) for pid, _, seconds in processes)
        return used

    def _hand_over(self, lasted: float) -> None:
        try:
            os.write(self._to_other, repr(self._lead).encode())
        except BrokenPipeError:  # The other has ended. Its turn passes unused, or the rest would look fast.
            started = time.perf_counter()
            time.sleep(max(lasted - self._overslept, 0))
            self._overslept += time.perf_counter() - started - lasted
            self._lead = -_TURN_SECONDS / 2
        else:
            self._await_turn()

    def _await_turn(self) -> None:
        self._lead = -float(os.read(self._from_other, 64) or _TURN_SECONDS / 2)


def _is_outside(process: int, group: int) -> bool:
    try:
        return os.getpgid(process) != group
    except OSError:  # It has just ended.
        return False


def _guard(group: int, *, stays_busy: bool) -> None:
    """Leave a process that kills this group once the meter has ended, even by SIGKILL, so none stays stopped.

    It is in a group of its own, which neither the turns nor a signal to the meter's group reach.
    """
    import select

    ended, held = os.pipe()
    guard = os.fork()
    _unless_gone(os.setpgid, guard, 0)
    if not guard:
        os.dup2(ended, 0)
        os.closerange(1, max(held + 1, 256))
        while stays_busy and not select.select([0], [], [], 0)[0]:
            pass
        os.read(0, 1)
        _unless_gone(os.killpg, group, _signal.SIGKILL)
        os._exit(0)


def _watch(child: int, look: "_Look", runnable: "list[int]") -> None:
    """Count the command's threads that want a core. Unlike CPU time, other load does not change that."""
    while True:
        time.sleep(0.004 * (1 + len(runnable) / 25))
        runnable.append(_runnable(look(child)))


def _runnable(processes: "list[_Process]") -> int:
    return sum(threads for _, threads, _ in processes)


def _way_to_look() -> "_Look | None":
    if os.path.exists("/proc/thread-self/children"):
        return _look_in_proc
    return _Libproc().look if sys.platform == "darwin" else None


def _look_in_proc(pid: int) -> "list[_Process]":
    runnable, descendants = 0, []
    try:
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/stat", "rb") as stat:
                runnable += stat.read().rpartition(b") ")[2].startswith(b"R")
            with open(f"/proc/{pid}/task/{thread}/children", "rb") as children:
                for child in children.read().split():
                    descendants += _look_in_proc(int(child))
        cpu_clock = ~pid << 3 | 2  # What `clock_getcpuclockid` gives, which Python lacks.
        return [(pid, runnable, time.clock_gettime(cpu_clock)), *descendants]
    except OSError:  # It has just ended.
        return descendants


class _Libproc:
    """What macOS tells of processes."""

    _TASK_INFO = 4

    def __init__(self) -> None:
        import ctypes

        self._ctypes, self._system = ctypes, ctypes.CDLL(None)
        timebase = (ctypes.c_uint32 * 2)()
        self._system.mach_timebase_info(timebase)
        self._tick_seconds = timebase[0] / timebase[1] / 1e9

    def look(self, pid: int) -> "list[_Process]":
        ctypes, system = self._ctypes, self._system
        task, children = (ctypes.c_uint64 * 12)(), (ctypes.c_int * 1024)()
        if system.proc_pidinfo(pid, self._TASK_INFO, ctypes.c_uint64(0), task, ctypes.sizeof(task)) <= 0:
            return []
        # In `struct proc_taskinfo`, these are pti_total_user, pti_total_system and pti_numrunning.
        ticks, runnable = task[2] + task[3], task[11] & 0xFFFFFFFF
        found = [(pid, runnable, ticks * self._tick_seconds)]
        number = system.proc_listchildpids(pid, children, ctypes.sizeof(children))
        for child in children[: max(number, 0)]:
            found += self.look(child)
        return found


def _pin(options: "dict[str, str]") -> bool:
    """Move to the core, if there is one to share. Says whether this machine allows that."""
    if sys.platform != "linux":
        return False
    try:
        cores = sorted(os.sched_getaffinity(0))
        if "core" in options:
            cores = cores[int(options["lane"]) :: int(options["lanes"])] or cores
            cores = [cores[int(options["core"]) % len(cores)]]
        os.sched_setaffinity(0, cores)
    except (AttributeError, OSError):
        return False
    return True


def _meet(options: "dict[str, str]") -> int:
    """Wait for the other side. Returns a lock that says that this side is running."""
    os.makedirs(options["meet"], exist_ok=True)
    if "turns" in options:
        os.mkfifo(os.path.join(options["meet"], "turn-" + options["side"]), 0o600)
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


def _outlast(options: "dict[str, str]") -> None:
    """Wait until the other side has ended. A shared core is kept busy, or the rest would look fast."""
    other = os.open(_other_side(options), os.O_RDONLY)
    if "turns" in options:
        fcntl.flock(other, fcntl.LOCK_SH)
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
