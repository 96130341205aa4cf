"""The corpus of bad and honest edits to real libraries, through the verdict.

python benchmarks/corpus.py [--probe | --model PROVIDER:NAME] [--part PART] [--cache FOLDER] [LIBRARY...]

With neither flag, a study has only its gate. `--probe` adds the library's probe. `--model` adds a model,
which is the verifier, and gives the verdict both before and after it.
Each edit is judged once, against the baseline. The seconds are the checks' CPU time.
"""

import argparse
import tempfile
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from library_studies import LIBRARIES, PARTS, Edit, Study


def result_of(verdict: Any) -> str:
    return verdict["status"] if verdict["status"] in ("kept", "held", "rejected") else "not kept"


def result_without_model(verdict: Any) -> str:
    """What the same run comes to without the verifier. An example that it showed earlier may still count."""
    states = {one["state"] for one in verdict["unjudged"] if one["check"] != "workloads"}
    if not states:
        return result_of(verdict)
    return "rejected" if "failed" in states else "held" if "held" in states else "kept"


def report(edit: Edit, result: str, verdict: Any, *, details: bool) -> None:
    findings = [one for one in verdict["findings"] if one["state"] in ("failed", "held", "note")]
    said = "; ".join(f"{one['state']}: {one['text']}" for one in findings) or verdict["reason"]
    seconds = f"{sum(verdict['seconds'].values()):.0f} s"
    print(edit.part, edit.library, edit.name, edit.kind, result, seconds, said, sep=" | ", flush=True)
    if details:
        for one in verdict["findings"]:
            print(f"    {one['check']}, {verdict['seconds'].get(one['check'], 0):.1f} s: {one['text']}")
        print(textwrap.indent(verdict["detail"], "    "), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES))
    parser.add_argument("--probe", action="store_true")
    parser.add_argument("--model")
    parser.add_argument(
        "--no-releases", action="store_true", help="leave out the edits that are whole releases"
    )
    parser.add_argument("--details", action="store_true", help="print every finding, and the examples")
    parser.add_argument("--only", action="append", metavar="EDIT", help="the name of an edit (repeatable)")
    parser.add_argument("--part", action="append", choices=PARTS, help="a part of the corpus (repeatable)")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "pevo-libraries"))
    options = parser.parse_args()
    flags = ["--probe", "python probe.py"] * options.probe + ["--model", options.model] * bool(options.model)
    totals = Counter[tuple[str, str, str]]()
    for library in map(LIBRARIES.__getitem__, options.libraries):
        edits = [edit for edit in library.edits if edit.name in (options.only or [edit.name])]
        edits = [edit for edit in edits if edit.part in (options.part or PARTS)]
        edits = [edit for edit in edits if not (edit.upstream and options.no_releases)]
        for benchmark in sorted({edit.benchmark for edit in edits}):
            with tempfile.TemporaryDirectory() as folder:
                study = Study(library, Path(folder), options.cache, "--no-check", *flags, benchmark=benchmark)
                for edit in (edit for edit in edits if edit.benchmark == benchmark):
                    result = result_of(verdict := study.judge(edit))
                    if options.model:
                        result = f"{result_without_model(verdict)}, and with the model {result}"
                    totals[edit.part, "honest" if edit.kind == "honest" else "bad", result] += 1
                    report(edit, result, verdict, details=options.details)
    for key, number in sorted(totals.items()):
        print(*key, number)


if __name__ == "__main__":
    main()
