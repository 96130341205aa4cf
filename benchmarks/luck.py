"""40 comment-only edits on a real wall-clock benchmark: python benchmarks/luck.py [STUDIES]"""

import sys

from workbench import pevo, workbench

AGENT = 'command:echo "Add a comment"; echo "# $PEVO_EXPERIMENT" >> work.py'
FILES = {
    "work.py": "def work():\n    return sum(n * n for n in range(1_000_000))\n",
    "bench.py": "import work\nwork.work()\n",
}

if __name__ == "__main__":
    with workbench(FILES) as out:
        for number in range(int(sys.argv[1]) if sys.argv[1:] else 5):
            benchmark = f'echo >> "$OUT/{number}-$EVO_EXPERIMENT_ID"; {sys.executable} bench.py'
            pevo(
                "init",
                "--study",
                f"s{number}",
                "--benchmark",
                benchmark,
                "--goal",
                "min",
                "--metric",
                "wall-time",
            )
            summary = pevo("optimize", "--agent", AGENT, "--experiments", "40", "--stall", "0")
            runs = sum(path.stat().st_size for path in out.glob(f"{number}-*"))
            noise = summary["noise"]["spread"] / summary["baseline"]["score"]
            print(f"{summary['counts']}, noise {noise:.1%}, {runs} benchmark runs in all")
