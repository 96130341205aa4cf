"""How soon agents start, how much of a search they work, and how long ship takes, beside an older commit.

python benchmarks/agents_at_work.py [--beside COMMIT] [--experiments 5] [--edit-seconds 120] [LIBRARY...]

The scripted agent sleeps, and then makes the next prepared edit: first those that win, then one that breaks
the tests, and from there on a line that does nothing, which is the slowest kind to rule out.
"""

import argparse
import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

from library_studies import LIBRARIES, Edit, Library, Replacement

PROJECT = Path(__file__).parent.parent
SLOTS = 2
SECONDS_APART = 30
"""The studies mostly sleep, so they overlap, and start this far apart."""
SKIP_IN_ONE_LOOP = Replacement(
    "multipart/multipart.py",
    """                    i -= boundary_end
                    c = data[i]
""",
    """                    i -= boundary_end
                    c = data[i]

                    # Keep searching here for as long as no boundary can start.
                    while c != CR and i < data_length - 1:
                        i += boundary_length
                        while i < data_length - 1 and data[i] not in boundary_chars:
                            i += boundary_length
                        i -= boundary_end
                        c = data[i]
""",
)
WINS = {
    "pycparser": [edit for edit in LIBRARIES["pycparser"].edits if edit.name == "common-tokens-first"],
    "python-multipart": [Edit("python-multipart", "one-loop", "honest", "", replace=(SKIP_IN_ONE_LOOP,))],
}
AGENT = """date +%s.%N >> {out}/starts
sleep {seconds}
number=$(expr "${{PEVO_EXPERIMENT#exp-}}" + 0)
date +%s.%N >> {out}/ends
[ "$PEVO_ATTEMPT" = 1 ] || exit 0
if [ -f {out}/$number.patch ]; then
  patch -sp1 < {out}/$number.patch
elif [ $number = {broken} ]; then
  echo 'raise ImportError' >> {module}
else
  echo "pass  # Note $number." >> {module}
fi
echo "Idea $number"
"""


def scripted_agent(library: Library, repo: Path, out: Path, options: argparse.Namespace) -> str:
    wins = WINS[library.name]
    for number, edit in enumerate(wins, 1):
        edit.apply(repo, options.cache)
        (out / f"{number}.patch").write_bytes(subprocess.check_output(["git", "diff"], cwd=repo))
        subprocess.run(["git", "checkout", "-q", "."], cwd=repo, check=True)
    (out / "ends").touch()
    module, seconds = f"{library.package}/__init__.py", options.edit_seconds
    script = AGENT.format(out=shlex.quote(str(out)), seconds=seconds, broken=len(wins) + 1, module=module)
    (out / "agent").write_text(script)
    return f"command:sh {shlex.quote(str(out / 'agent'))}"


def study(library: Library, source: Path, folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    repo, out = folder / "repo", folder / "out"
    library.checkout(repo, options.cache)
    out.mkdir()
    variables = library.environment(options.cache) | {
        "PYTHONPATH": str(source / "src"),
        "DO_NOT_TRACK": "1",
        "PEVO_CONFINE_WRITE": str(out),
        "PEVO_STATE_DIR": str(folder / "state"),
        "PEVO_CACHE_DIR": str(folder / "cache"),
        "PREFECT_HOME": str(folder / "prefect"),
    }

    def pevo(*arguments: str) -> Any:
        command = [sys.executable, "-P", "-m", "prefect_evo", *arguments, "--json"]
        with (folder / f"{arguments[0]}.log").open("w") as log:
            return json.loads(subprocess.check_output(command, cwd=repo, env=variables, stderr=log))

    score = "--benchmark", library.command(), "--metric", "time", "--goal", "min"
    agent = scripted_agent(library, repo, out, options)
    pevo("init", *score, "--objective", library.objective, "--gate", library.gate)
    began = time.time()
    summary = pevo("optimize", "--agent", agent, "--experiments", str(options.experiments))
    ended = time.time()
    pevo("ship")
    shipped = time.time()
    starts, ends = ([*map(float, (out / name).read_text().split())] for name in ("starts", "ends"))
    verdicts = (datetime.fromisoformat(one["finished_at"]).timestamp() for one in summary["experiments"])
    at_work = (sum(ends) - sum(starts)) / SLOTS
    return {
        "first agent, s": round(min(starts) - began, 1),
        "at work, from then to the last verdict": round(at_work / (max(verdicts) - min(starts)), 3),
        "at work, of the whole command": round(at_work / (ended - began), 3),
        "optimize, s": round(ended - began),
        "ship, s": round(shipped - ended, 1),
        "outcomes": Counter(one["outcome"] for one in summary["experiments"]),
    }


def unpacked(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=PROJECT)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", "src", "flows", "tasks", "hooks"], cwd=folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("libraries", nargs="*", default=list(WINS))
    parser.add_argument("--beside", metavar="COMMIT")
    parser.add_argument("--experiments", type=int, default=5)
    parser.add_argument("--edit-seconds", type=int, default=120)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "pevo-libraries"))
    parser.add_argument("--keep", type=Path, help="a new folder in which the studies stay")
    options = parser.parse_args()
    os.environ.pop("PREFECT_API_URL", None)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2 * len(WINS)) as pool:
        home = (options.keep or Path(scratch)).resolve()
        home.mkdir(exist_ok=True)
        sources = {one: unpacked(one, home / one) for one in ("HEAD", options.beside) if one}
        studies = {}
        for name, (commit, source) in itertools.product(options.libraries, sources.items()):
            folder = home / f"{commit}-{name}"
            studies[name, commit] = pool.submit(study, LIBRARIES[name], source, folder, options)
            time.sleep(SECONDS_APART)
        for (name, commit), found in studies.items():
            print(name, commit, json.dumps(found.result()), flush=True)


if __name__ == "__main__":
    main()
