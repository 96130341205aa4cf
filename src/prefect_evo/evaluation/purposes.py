"""The purposes of benchmark runs that are treated apart from the rest."""

HOLDOUT = "holdout"
"""The purpose of a held-out run, and the folder of its logs."""
TOGETHER = "together"
"""The purpose of a run that shared a core. Its figures compare only with those of the other side."""
OVERLAP = "overlap"
"""The purpose of a baseline's run beside a second copy."""
CLOCK = "clock"
"""The purpose of a run that is timed, in a study that counts instructions."""
FINAL_TEST = "final-test"
"""The purpose of a run of the final test, and the folder of its logs."""
QUICK = "quick"
"""The purpose of a run of the `screen` command."""
RACE = "race"
"""The purpose of a run on some of the tasks."""
RESEEDED = "reseeded"
"""The purpose of a run with other seeds than those that the code has fixed."""
REFERENCE = "reference"
"""The purpose of a parent's run on a machine that has not measured it yet."""
OTHER_CASE = "other-case"
"""The purpose of a run of a case that the benchmark leaves out."""
HIDDEN = (HOLDOUT, FINAL_TEST)
INCOMPARABLE = (*HIDDEN, TOGETHER, CLOCK, QUICK, RACE, RESEEDED, OTHER_CASE)
"""The runs whose scores are not those of the benchmark as the user runs it."""
REUSABLE = ("baseline", "screen", "confirm")
"""The stored runs that may stand in for a fresh one on the same seed."""
CLOSING = ("headline", CLOCK, FINAL_TEST)
"""The runs whose seeds the search never gets."""
