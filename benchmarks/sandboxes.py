"""Experiments a minute with one sandbox and with sixteen, over a real sshd on loopback.

Arguments go to `pevo init`, such as `--gate true`.
"""

import os
import sys
from datetime import datetime
from pathlib import Path

from workbench import pevo, workbench

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.clouds.sshd import Ssh

EACH = 20
"""Experiments for each sandbox."""
AGENT = 'command:expr "${PEVO_EXPERIMENT#exp-}" + 100 > cost'


def rates(sandboxes: int) -> tuple[float, float]:
    """Over the whole search, which includes starting the sandboxes; and without its first and last wave."""
    study, backend = ("--study", f"on-{sandboxes}"), "ssh:" + ",".join(["box"] * sandboxes)
    pevo("init", *study, "--benchmark", "sh bench.sh", "--goal", "min", *sys.argv[1:], "--no-check")
    size = "--experiments", str(EACH * sandboxes), "--parallel", str(sandboxes + 1), "--stall", "0"
    experiments = pevo("optimize", *study, "--agent", AGENT, "--backend", backend, *size)["experiments"]
    assert [one["status"] for one in experiments] == ["discarded"] * EACH * sandboxes
    began = min(datetime.fromisoformat(one["created_at"]) for one in experiments)
    ends = sorted(datetime.fromisoformat(one["finished_at"]) for one in experiments)
    middle = ends[sandboxes:-sandboxes]
    return 60 * len(ends) / (ends[-1] - began).total_seconds(), 60 * (len(middle) - 1) / (
        middle[-1] - middle[0]
    ).total_seconds()


def main() -> None:
    with workbench({"cost": "100\n", "bench.sh": "sleep 5; cat cost\n"}) as out, Ssh(out / "cloud") as host:
        os.environ |= host.env
        for name, one, sixteen in zip(("whole", "steady"), rates(1), rates(16), strict=True):
            print(
                f"{name}: {one:.1f} a minute with 1, {sixteen:.1f} with 16: {sixteen / one:.1f} times as many"
            )


if __name__ == "__main__":
    main()
