"""Kill a run at random moments, and audit what is left each time: python benchmarks/kills.py [KILLS]"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import psutil
from workbench import PEVO, pevo, workbench

FILES = {"solution.py": "COST = 10000\n", "bench.py": "import solution\nprint(solution.COST)\n"}
LINGER = "sleep 600 >/dev/null 2>&1 & setsid sleep 600 >/dev/null 2>&1 & sleep 0.1"
AGENT = f"""command:echo Try; {LINGER}; N=$(expr "${{PEVO_EXPERIMENT#exp-}}" + 0)
echo "COST = $((10000 - N + N % 3 * 5)) # $N" > solution.py; echo $PEVO_EXPERIMENT >> "$OUT/paid"
"""
UNFINISHED = ("running", "interrupted")


def orphans() -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("OUT") == os.environ["OUT"] and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def killed_run(rng: random.Random, study: str) -> tuple[set[str], bool]:
    """The experiments that it announced as finished, and whether it was still working when killed."""
    flags = ["--study", study, "--agent", AGENT, "--experiments", "999", "--parallel", "3", "--stall", "0"]
    run = subprocess.Popen(
        [*PEVO, "optimize", *flags], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    assert run.stderr
    output, runs = "", (pevo("status", "--study", study)["run"] or {}).get("number")
    while run.poll() is None and (pevo("status", "--study", study)["run"] or {}).get("number") == runs:
        pass  # Loading Prefect takes seconds, in which a kill would test nothing.
    time.sleep(rng.uniform(0, 3))
    working = run.poll() is None
    os.killpg(run.pid, rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
    output = run.communicate()[1]
    rows = [line.split() for line in output.splitlines() if line.startswith("exp-")]
    return {
        row[0] for row in rows if row[1] in ("kept", "discarded", "rejected", "failed")
    }, working and "Traceback" not in output


if __name__ == "__main__":
    rng, tally = random.Random(0), Counter[str]()
    with workbench(FILES) as out:
        for batch in range(
            (int(sys.argv[1]) if sys.argv[1:] else 50) // 10
        ):  # New studies, so that baselines die too.
            study, finished = f"s{batch}", {}
            (out / "paid").write_text("")
            benchmark = f"{LINGER}; {sys.executable} bench.py"
            pevo("init", "--study", study, "--benchmark", benchmark, "--goal", "min", "--gate", LINGER)
            for _ in range(10):
                announced, sound = killed_run(rng, study)
                time.sleep(1)
                now = {
                    one["id"]: one
                    for one in pevo("status", "--study", study)["experiments"]
                    if one["status"] not in UNFINISHED
                }
                tally["kills"] += 1
                tally["failed resumes"] += not sound
                tally["orphans"] += len(orphans())
                tally["lost"] += len(announced - now.keys()) + sum(
                    now.get(name) != one for name, one in finished.items()
                )
                finished = now
            last = pevo("optimize", "--study", study, "--agent", AGENT, "--experiments", "1")["experiments"]
            paid = Counter((out / "paid").read_text().split())
            tally["finished"] += sum(one["status"] not in UNFINISHED for one in last)
            tally["blamed"] += sum(one["status"] in ("failed", "rejected") for one in last)
            tally["paid twice"] += sum(times > 1 for times in paid.values())
            tally["paid and not measured"] += sum(
                one["id"] in paid and one["status"] in UNFINISHED for one in last
            )
        subprocess.run(["git", "fsck", "--no-dangling", "--no-progress"], check=True)
    print(dict(tally))
