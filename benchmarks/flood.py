"""The memory that a benchmark's gigabyte of output costs: python benchmarks/flood.py"""

import os
import subprocess
import sys

from workbench import PEVO, pevo, workbench

FILES = {"solution.py": "COST = 2\n", "bench.py": "import solution\nprint(solution.COST)\n"}
FLOODS = {
    "no output": "true",
    "1 GB of lines": "yes 'a line of a chatty log' | head -c 1000000000",
    "1 GB on one line": "head -c 1000000000 /dev/zero | tr '\\0' x",
}

if __name__ == "__main__":
    with workbench(FILES):
        for number, (name, flood) in enumerate(FLOODS.items()):
            benchmark = f"{flood}; echo; {sys.executable} bench.py"
            pevo("init", "--study", f"s{number}", "--benchmark", benchmark, "--goal", "min")
            flags = ["--agent", "command:echo 'COST = 1' > solution.py", "--experiments", "1"]
            run = subprocess.Popen(
                [*PEVO, "optimize", *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            peak = os.wait4(run.pid, 0)[2].ru_maxrss / 1024
            log = max(map(len, pevo("logs", "1").values()))
            score = pevo("status")["best"]["score"]
            print(f"{name}: peak {peak:.0f} MB, largest log {log / 1e6:.2f} MB, score {score}")
