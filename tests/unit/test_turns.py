"""Two meters that take turns, on real processes, and the verdicts from turns on a simulated busy machine."""

import os
import random
import signal
import subprocess
import sys

import psutil
import pytest
from simulated import Printed, SimulatedStudy

from prefect_evo.config.schema import StudyConfig
from prefect_evo.process import lineage, meter
from prefect_evo.process.threads import wait_until

ENDLESS = "trap '' HUP; env -i sleep 1000 & echo $$ $!; wait"
"""It would outlive the hang-up that an orphaned group gets, and its child has no mark to be found by."""
SPIN = "while :; do :; done"
COUNT_TURNS = """
import signal, time
turns = []
signal.signal(signal.SIGCONT, lambda *_: turns.append(1))
while len(turns) < 30:
    time.sleep(0.001)
"""


@pytest.fixture
def start(tmp_path):
    meters = []

    def start(side, *command):
        options = [f"report={tmp_path}/report-{side}", f"meet={tmp_path}/meet", f"side={side}", "turns=1"]
        argv = [sys.executable, "-I", "-S", meter.__file__, "", *options, "--", *command]
        meters.append(subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True))
        return meters[-1]

    yield start
    for one in meters:
        if one.poll() is None:
            lineage.kill_tree(one.pid)
        one.stdout.close()
        one.wait()


def processes_of(started):
    return [psutil.Process(int(pid)) for pid in started.stdout.readline().split()]


def state(process):
    try:
        return process.status()
    except psutil.NoSuchProcess:
        return psutil.STATUS_ZOMBIE


def all_become(wanted, processes):
    return wait_until(lambda: all(state(one) == wanted for one in processes), every=0.001, timeout=60)


@pytest.mark.parametrize("short", [0, 1])
def test_a_side_goes_on_taking_turns_once_the_other_has_ended(start, tmp_path, short):
    ended = start(short, "sh", "-c", "exit 3")
    longer = start(1 - short, sys.executable, "-S", "-c", COUNT_TURNS)
    assert (ended.wait(60), longer.wait(60)) == (3, 0)
    assert "cpu_seconds" in (tmp_path / f"report-{1 - short}").read_text()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("killed", [0, 1])
def test_no_process_stays_stopped_when_a_meter_is_killed(start, killed, number):
    meters = [start(side, "sh", "-c", ENDLESS) for side in (0, 1)]
    own, others = (processes_of(meters[side]) for side in (killed, 1 - killed))
    assert all_become(psutil.STATUS_STOPPED, own)
    meters[killed].send_signal(number)
    assert all_become(psutil.STATUS_ZOMBIE, own)
    assert all_become(psutil.STATUS_STOPPED, others) and all_become(psutil.STATUS_SLEEPING, others)


@pytest.mark.parametrize("kill", [lineage.kill_group, lineage.kill_tree])
def test_a_timeout_or_an_interruption_ends_a_side_that_is_stopped(start, kill):
    meters = [start(side, "sh", "-c", ENDLESS) for side in (0, 1)]
    processes = [processes_of(one) for one in meters]
    meters[1].send_signal(signal.SIGSTOP)  # The turn never comes back.
    assert all_become(psutil.STATUS_STOPPED, processes[0])
    for one in meters:
        kill(one.pid)
    assert all_become(psutil.STATUS_ZOMBIE, [*processes[0], *processes[1]])


def test_a_side_on_a_crowded_core_gets_as_much_cpu_time_as_the_other(start):
    cores = sorted(os.sched_getaffinity(0))
    pinned = [["taskset", "-c", str(core)] for core in (cores[0], cores[-1])]
    crowd = [subprocess.Popen([*pinned[0], "sh", "-c", SPIN], start_new_session=True) for _ in range(4)]
    try:
        meters = [start(side, *pinned[side], "sh", "-c", f"echo $$; {SPIN}") for side in (0, 1)]
        (crowded,), (free,) = map(processes_of, meters)
        assert wait_until(lambda: sum(free.cpu_times()[:2]) >= 0.5, every=0.01, timeout=120)
        assert sum(crowded.cpu_times()[:2]) == pytest.approx(sum(free.cpu_times()[:2]), rel=0.15)
    finally:
        for one in crowd:
            one.kill()
            one.wait()


def kept(**edit):
    """Of 40 edits. Load moves a run alone by 15%, and each side's share of its turns by 3%."""
    wins = 0
    for seed in range(40):
        rng = random.Random(seed)

        def benchmark(run, rng=rng):
            busy, free = run.code["BUSY"], run.code["SLEEP"] + run.code["OUTSIDE"]
            cpu_seconds = 0.6 * (busy + run.code["OUTSIDE"])
            load = run.shared.lognormvariate(0, 0.15) * rng.gauss(1, 0.03)
            seconds = load * (busy + free / 2 if run.is_together else busy + free)
            return Printed(
                2 * seconds if run.is_together else seconds, seconds=seconds, cpu_seconds=cpu_seconds
            )

        config = StudyConfig(benchmark="python bench.py", goal="min", pairing="unpinned")
        code = {"BUSY": 1, "SLEEP": 0, "OUTSIDE": 0}
        study = SimulatedStudy(benchmark, config, rng, code=code, unit="s")
        wins += study.judge(**edit).outcome == "better"
    return wins


def test_turns_prove_a_small_gain_on_a_busy_machine():
    assert kept(BUSY=0.96) >= 32


@pytest.mark.parametrize("elsewhere", ["SLEEP", "OUTSIDE"])
@pytest.mark.parametrize(("part", "most"), [(0.06, 5), (0.12, 2), (0.5, 0)])
def test_time_that_passes_while_a_side_is_stopped_is_seldom_taken_for_a_gain(elsewhere, part, most):
    assert kept(BUSY=1 - part, **{elsewhere: part}) <= most
