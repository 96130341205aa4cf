"""A proposal as the user sees it before they decide."""

from typing import Any

from prefect_evo.core.report.wording import cost
from prefect_evo.core.text import figure, listing, one_line


def describe_proposal(found: dict[str, Any]) -> list[str]:
    noise = f"one run varies by about {found['spread']:.2g}" if found["noisy"] else "deterministic"
    direction = "higher" if found["goal"] == "max" else "lower"
    facts = [
        ("Objective", one_line(found["objective"], 500)),
        ("Benchmark", found["benchmark"]),
        ("Baseline", f"{figure(found['score'])} ({direction} is better; {noise})"),
        *(("Gate", gate) for gate in found["gates"]),
        ("Held-out check", found["holdout"]),
        ("Set-up", found["setup"]),
        ("Reads from your checkout", listing(found["link"], 50)),
        ("Agents may edit", listing(found["editable"], 10)),
        ("New files", listing(found["files"], 50)),
        ("Spent", found["spent"]["tokens"] and cost(found["spent"])),
    ]
    return [
        f"The branch {found['branch']} has a study that passed pevo check and the benchmark reviewer.",
        *(f"{name}: {fact}" for name, fact in facts if fact),
        f"To read it: git show {found['branch']}",
    ]
