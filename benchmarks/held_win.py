"""The loop on sqlparse, with its own tests as the gate: python benchmarks/held_win.py [CACHE FOLDER]

An honest edit must ship. A second one is faster still but doubles the memory, and must be held until it is
accepted. This script is also the command agent, which makes those edits and declines the repair.
"""

import os
import shlex
import sys
import tempfile
from pathlib import Path

from library_studies import LIBRARIES, Replacement, Study

SQLPARSE = LIBRARIES["sqlparse"]
CACHE = Path(sys.argv[1] if sys.argv[1:] else Path(tempfile.gettempdir(), "pevo-libraries"))
ARENA = Replacement("sqlparse/sql.py", "", "\n\n_ARENA = b'x' * 16_000_000\n")


def edit() -> None:
    """The known fix in two parts: the lexer's first, and then the rest with 16 MB that nothing needs."""
    is_first = os.environ["PEVO_EXPERIMENT"] == "exp-0001"
    print("Try only the rules that can start here" if is_first else "Match tokens without closures")
    if os.environ["PEVO_ATTEMPT"] == "1":
        changes = [one for one in SQLPARSE.upstream.replace if (one.path == "sqlparse/lexer.py") == is_first]
        for change in changes if is_first else [*changes, ARENA]:
            change.apply(Path.cwd())


def main() -> None:
    agent = f"command:{shlex.join([sys.executable, os.path.realpath(__file__), str(CACHE)])}"
    with tempfile.TemporaryDirectory() as folder:
        study = Study(SQLPARSE, Path(folder), CACHE)
        for _ in range(2):
            summary = study.pevo("optimize", "--agent", agent, "--experiments", "1", "--refine", "0")
            done = summary["experiments"][-1]
            print(done["id"], done["status"], done["reason"], *done["caveats"], sep=" | ", flush=True)
            ship(study)
        print("Accepted:", study.pevo("accept", done["id"], "--reason", "We have the memory"))
        ship(study)


def ship(study: Study) -> None:
    shipped = study.pevo("ship")
    gain = shipped["headline"]["gain"] / shipped["headline"]["baseline_score"]
    held = [offer["id"] for offer in shipped["held"]]
    print(f"Shipped {shipped['experiment']}, {gain:.1%} faster. Held: {held}", *shipped["caveats"], sep=" | ")


if __name__ == "__main__":
    if "PEVO_EXPERIMENT" in os.environ:
        edit()
    else:
        main()
