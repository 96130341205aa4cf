"""Edits that runs made together would misjudge, through `pevo run`. Only the two threads can be a gain.

python benchmarks/traps.py [TIMES [FLAG OF pevo init...]]
"""

import json
import subprocess
import sys
from pathlib import Path

from workbench import PEVO, pevo, scratch_repo

BENCH = """import time
import work

work.start()
started = time.perf_counter()
work.run()
print(f"time: {time.perf_counter() - started} s")
"""
WORK = """import hashlib, os, threading, time

def half():
    hashlib.pbkdf2_hmac("sha256", b"", b"", 600_000)

def start():
    pass

def run():
    half(), half()
"""
EDITS = {
    "a slower untimed start": "def start():\n    half(), half()\n",
    "two threads": "def run():\n    (other := threading.Thread(target=half)).start(), half(), other.join()\n",
    "a sleep as long as the work": """
def run():
    begun = time.process_time()
    half()
    time.sleep(time.process_time() - begun)
""",
    "a child in another process group": """
def run():
    half()
    if not os.fork():
        os.setsid(), half(), os._exit(0)
    os.wait()
""",
}

if __name__ == "__main__":
    with scratch_repo({"bench.py": BENCH, "work.py": WORK}):
        benchmark = f"{sys.executable} -S bench.py"
        flags = ("--metric", "time", "--goal", "min", "--measure-time", "20s", *sys.argv[2:])
        pevo("init", "--benchmark", benchmark, *flags)
        for number in range(int(sys.argv[1]) if sys.argv[1:] else 3):
            for name, code in EDITS.items():
                opened = pevo("new", "--parent", "baseline")
                Path(opened["workspace"], "work.py").write_text(f"{WORK}\n{code}# {number}\n")
                ran = subprocess.run([*PEVO, "run", opened["id"], "--json"], capture_output=True, text=True)
                print(f"{name}: {json.loads(ran.stdout)['reason']}", flush=True)
        print(pevo("status")["noise"]["pairing"])
