"""A night with a test suite of 30 minutes, at 1/60 of its length: 8 minutes, and a suite of 30 s.

An edit takes 4 of those minutes, and one in four wins. Every fourth win breaks the suite, which names no
test, so none can be chosen. pevo's own overhead is not scaled, and so counts 60 times.
"""

import os
import subprocess
from collections import Counter

from workbench import pevo, scratch_repo

SCALE = 60
FILES = {
    "bench.sh": "cat parts/* | awk '{ sum += $1 } END { print sum }'\n",
    "suite.sh": f'echo run >> "$OUT/suite"; sleep {30 * 60 / SCALE}; ! grep -q fault parts/*\n',
    "parts/start": "1000\n",
}
AGENT = f"""command:sleep {4 * 60 / SCALE}; n=$(expr "${{PEVO_EXPERIMENT#exp-}}" + 0); echo "Idea $n"
case $((n % 16)) in 8) echo -1 fault ;; 0|4|12) echo -1 ;; *) echo $n ;; esac > parts/$n"""


def main() -> None:
    with scratch_repo(FILES) as out:
        os.environ["OUT"] = str(out)
        pevo("init", "--benchmark", "sh bench.sh", "--goal", "min", "--gate", "sh suite.sh")
        limits = "--time-limit", str(8 * 3600 // SCALE), "--experiments", "1000", "--stall", "0"
        status = pevo("optimize", "--agent", AGENT, *limits, "--no-default-budget")
        edits = [one for one in status["experiments"] if one["kind"] == "edit"]
        print(f"{len(edits)} edits: {dict(Counter(one['outcome'] for one in edits))}")
        runs = len((out / "suite").read_text().split())
        print(f"The suite ran {runs} times. The best scores {status['best']['score']}, from 1000.")
        branch = pevo("ship")["branch"]
        subprocess.run(["git", "checkout", "-q", branch], check=True)
        code = subprocess.run(["sh", "suite.sh"], check=False).returncode
        print(f"On the shipped branch, the whole suite exits with {code}.")


if __name__ == "__main__":
    main()
