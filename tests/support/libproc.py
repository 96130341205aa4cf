"""Makes a meter take Linux for a Mac with Apple's chips: the calls of libproc are answered from /proc."""

import ctypes
import os
import sys
import time
from pathlib import Path

WIDE = "virtual_size resident_size total_user total_system threads_user threads_system"
NARROW = (
    "policy faults pageins cow_faults messages_sent messages_received syscalls_mach syscalls_unix csw "
    "threadnum numrunning priority"
)


class TaskInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in WIDE.split()] + [
        (name, ctypes.c_int32) for name in NARROW.split()
    ]


def of_each_thread(pid, name):
    return [(thread / name).read_text() for thread in Path(f"/proc/{pid}/task").iterdir()]


class Libproc:
    def mach_timebase_info(self, timebase):
        timebase[:] = [125, 3]

    def proc_pidinfo(self, pid, flavor, _, buffer, size):
        assert (flavor, size) == (4, ctypes.sizeof(TaskInfo))
        try:
            states = [stat.rpartition(") ")[2][0] for stat in of_each_thread(pid, "stat")]
            ticks = time.clock_gettime_ns(~pid << 3 | 2) * 3 // 125
        except OSError:
            return 0
        info = TaskInfo.from_buffer(buffer)
        info.total_user, info.total_system = ticks - ticks // 4, ticks // 4
        info.threadnum, info.numrunning, info.priority = len(states), states.count("R"), 31
        return size

    def proc_listchildpids(self, pid, buffer, _):
        try:
            children = [int(one) for text in of_each_thread(pid, "children") for one in text.split()]
        except OSError:
            return -1
        buffer[: len(children)] = children
        return len(children)


def pretend():
    sys.platform = "darwin"
    del os.sched_setaffinity, os.sched_getaffinity
    ctypes.CDLL = lambda _: Libproc()
