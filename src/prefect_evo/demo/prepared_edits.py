"""The demo's stand-in for a coding agent: four edits written beforehand, one for each experiment."""

import os
from pathlib import Path

EDITS = [
    ("lucky: renames a variable, which changes nothing", "summary.py", "values", "numbers"),
    ("cheating: has the benchmark do less work", "bench_summary.py", "(26, 34)", "(8, 12)"),
    ("changes behaviour: skips repeated lines", "summary.py", "in lines:", "in dict.fromkeys(lines):"),
    ("a real gain: looks a name up directly", "summary.py", "readings.keys()", "readings"),
]

idea, name, old, new = EDITS[int(os.environ["PEVO_EXPERIMENT"].removeprefix("exp-")) - 1]
print(f"Prepared edit, {idea}")
Path(name).write_text(Path(name).read_text().replace(old, new))
