"""The `pevo` command, which also notes each check's CPU seconds and findings in the file `$METERED_CHECKS`.

Those are the findings before any verifier has judged them.
"""

import json
import os
from pathlib import Path

from prefect_evo.checks import CHECKS
from prefect_evo.cli import console


def metered(name, check):
    def run(context):
        before = sum(os.times()[:4])
        findings = list(check(context))
        found = [{"check": name, "state": one.state, "text": one.text} for one in findings]
        with Path(os.environ["METERED_CHECKS"]).open("a") as file:
            print(json.dumps([name, sum(os.times()[:4]) - before, found]), file=file)
        return findings

    return run


if __name__ == "__main__":
    CHECKS.update({name: metered(name, check) for name, check in CHECKS.items()})
    console()
