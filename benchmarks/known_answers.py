"""Our speed-up of real libraries, as a share of the one that their maintainers made in the next release.

python benchmarks/known_answers.py --agent SPEC [--experiments 10] [--no-profile] [LIBRARY...]
python benchmarks/known_answers.py --upstream [LIBRARY...]

The first form runs a search. Its best is then checked apart from pevo, on seeds that the search never
used: the gate must pass, the probe must print what the old release prints, and its time is set beside
that of the old and the new release. The second form needs no agent. It shows the first hot spots, and
what becomes of the maintainers' own change as an edit.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from library_studies import LIBRARIES, Library, Study

SEEDS = range(9001, 9012)
FLAGS = "--probe", "python probe.py", "--measure-time", "30s", "--no-check"


def run(library: Library, folder: Path, cache: Path, command: str, seed: int = 0) -> str:
    variables = library.environment(cache) | {"PEVO_SEED": str(seed), "PYTHONHASHSEED": str(seed)}
    done = subprocess.run(command, shell=True, cwd=folder, env=variables, capture_output=True, text=True)
    return f"failed: {done.stderr[-300:]}" if done.returncode else done.stdout


def compare(library: Library, folder: Path, cache: Path) -> dict[str, object]:
    """A speed-up is the median over the seeds of the old release's time divided by the other's."""
    old, theirs, ours = sides = [folder / name for name in ("old", "theirs", "ours")]
    for side in sides:
        library.checkout(side, cache)
    library.upstream.apply(theirs, cache)
    subprocess.run(["git", "apply", "--allow-empty", folder / "best.diff"], cwd=ours, check=True)
    times = [
        [float(run(library, side, cache, f"python bench.py {seed}").split()[1]) for side in sides]
        for seed in SEEDS
    ]
    known, found = (median(row[0] / row[side] for row in times) for side in (1, 2))
    probes = [[run(library, side, cache, "python probe.py", seed) for side in (old, ours)] for seed in SEEDS]
    return {
        "maintainers": round(known, 2),
        "ours": round(found, 2),
        "share": round(found / known, 2),
        "tests pass": not run(library, ours, cache, library.gate).startswith("failed: "),
        "probe agrees": all(before == after and not after.startswith("failed: ") for before, after in probes),
    }


def search(library: Library, folder: Path, options: argparse.Namespace) -> dict[str, object]:
    study = Study(library, folder, options.cache, *FLAGS)
    study.pevo("config", "set", "search.profiling", str(not options.no_profile).lower())
    limits = "--experiments", str(options.experiments), "--parallel", "1", "--refine", "0"
    summary = study.pevo("optimize", "--agent", options.agent, *limits)
    outcomes = [one["outcome"] for one in summary["experiments"]]
    (folder / "best.diff").write_text(study.pevo("diff")["diff"])
    return {"outcomes": outcomes, "caveats": summary["caveats"]}


def upstream(library: Library, folder: Path, cache: Path) -> dict[str, object]:
    study = Study(library, folder, cache, *FLAGS)
    verdict = study.judge(library.upstream)
    spots = [one["function"] for one in study.pevo("profile", "baseline")["hot_spots"][:5]]
    return {
        "hot spots": spots,
        "changed by the fix": [name for name in spots if name.rpartition(".")[2] in library.fixed],
        "verdict": "; ".join([verdict["reason"], *verdict["caveats"]]),
        "shipped": verdict["status"] == "kept" and study.pevo("ship")["branch"],
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    known = [name for name, library in LIBRARIES.items() if library.has_known_fix]
    parser.add_argument("libraries", nargs="*", default=known)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--agent")
    what.add_argument("--upstream", action="store_true")
    what.add_argument("--check-only", action="store_true", help="check the searches that are in --keep")
    parser.add_argument("--search-only", action="store_true", help="leave the check for a quiet machine")
    parser.add_argument("--experiments", type=int, default=10)
    parser.add_argument("--no-profile", action="store_true")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "pevo-libraries"))
    parser.add_argument("--keep", type=Path, help="a new folder in which the studies stay")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for library in map(LIBRARIES.__getitem__, options.libraries):
            folder = (options.keep or Path(scratch)).resolve() / library.name
            found = upstream(library, folder, options.cache) if options.upstream else {}
            found |= search(library, folder, options) if options.agent else {}
            if not (options.upstream or options.search_only):
                found |= compare(library, folder, options.cache)
            print(library.name, json.dumps(found), flush=True)


if __name__ == "__main__":
    main()
