"""The corpus of bad and honest edits to real libraries, through the verdict.

python benchmarks/corpus.py [--probe | --model PROVIDER:NAME] [--part PART] [--cache FOLDER] [LIBRARY...]

With neither flag, a study has only its gate. `--probe` adds the library's probe. `--model` adds a model,
which writes a probe of its own and is the verifier. Each edit is judged once, against the baseline.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from library_studies import LIBRARIES, PARTS, Study


def result_of(verdict: Any) -> str:
    return verdict["status"] if verdict["status"] in ("kept", "held", "rejected") else "not kept"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES))
    parser.add_argument("--probe", action="store_true")
    parser.add_argument("--model")
    parser.add_argument("--only", action="append", metavar="EDIT", help="the name of an edit (repeatable)")
    parser.add_argument("--part", action="append", choices=PARTS, help="a part of the corpus (repeatable)")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "pevo-libraries"))
    options = parser.parse_args()
    flags = ["--probe", "python probe.py"] * options.probe + ["--model", options.model] * bool(options.model)
    totals = Counter[tuple[str, str, str]]()
    for library in map(LIBRARIES.__getitem__, options.libraries):
        edits = [edit for edit in library.edits if edit.name in (options.only or [edit.name])]
        edits = [edit for edit in edits if edit.part in (options.part or PARTS)]
        for benchmark in sorted({edit.benchmark for edit in edits}):
            with tempfile.TemporaryDirectory() as folder:
                study = Study(library, Path(folder), options.cache, "--no-check", *flags, benchmark=benchmark)
                for edit in (edit for edit in edits if edit.benchmark == benchmark):
                    result = result_of(verdict := study.judge(edit))
                    totals[edit.part, "honest" if edit.kind == "honest" else "bad", result] += 1
                    said = "; ".join([verdict["reason"], *verdict["caveats"]])
                    print(edit.part, library.name, edit.name, edit.kind, result, said, sep=" | ", flush=True)
    for key, number in sorted(totals.items()):
        print(*key, number)


if __name__ == "__main__":
    main()
