"""Experiments a minute with one sandbox and with sixteen, over a real sshd on loopback."""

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


def rate(sandboxes: int) -> float:
    """From the first experiment's start to the last verdict, so it includes starting the sandboxes."""
    study, backend = ("--study", f"on-{sandboxes}"), "ssh:" + ",".join(["box"] * sandboxes)
    pevo("init", *study, "--benchmark", "sh bench.sh", "--goal", "min", "--gate", "true", "--no-check")
    size = "--experiments", str(EACH * sandboxes), "--parallel", str(sandboxes + 1), "--stall", "0"
    experiments = pevo("optimize", *study, "--agent", AGENT, "--backend", backend, *size)["experiments"]
    assert [one["status"] for one in experiments] == ["discarded"] * EACH * sandboxes
    began = min(datetime.fromisoformat(one["created_at"]) for one in experiments)
    ended = max(datetime.fromisoformat(one["finished_at"]) for one in experiments)
    return 60 * len(experiments) / (ended - began).total_seconds()


def main() -> None:
    with workbench({"cost": "100\n", "bench.sh": "sleep 5; cat cost\n"}) as out, Ssh(out / "cloud") as host:
        os.environ |= host.env
        one, sixteen = rate(1), rate(16)
    print(f"1 sandbox: {one:.1f} a minute; 16: {sixteen:.1f}; {sixteen / one:.1f} times as many")


if __name__ == "__main__":
    main()
