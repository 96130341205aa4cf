"""The `pevo` command, which also adds each check's CPU seconds to the file `$METERED_CHECKS`."""

import os

from prefect_evo.checks import CHECKS
from prefect_evo.cli import console


def metered(name, check):
    def run(context):
        before = sum(os.times()[:4])
        try:
            yield from check(context)
        finally:
            with open(os.environ["METERED_CHECKS"], "a") as file:  # noqa: PTH123
                print(name, sum(os.times()[:4]) - before, file=file)

    return run


if __name__ == "__main__":
    CHECKS.update({name: metered(name, check) for name, check in CHECKS.items()})
    console()
