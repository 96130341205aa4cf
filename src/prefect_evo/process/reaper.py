"""A small process that outlives its parent just long enough to kill what the parent started.

The parent writes `+PID` and `-PID` lines as process groups come and go. The pipe closes however
the parent ends, kill -9 included.
"""

import sys
import time

from prefect_evo.process.lineage import kill_marked, kill_tree


def reap(mark: str) -> None:
    groups = set()
    for line in sys.stdin:
        if line == "done\n":
            return
        if line.startswith("+"):
            groups.add(int(line[1:]))
        else:
            groups.discard(int(line[1:]))
    for group in groups:
        kill_tree(group)
    kill_marked(mark)
    time.sleep(0.2)  # A child that was between fork and exec shows its mark only now.
    kill_marked(mark)


if __name__ == "__main__":
    reap(sys.argv[1])
