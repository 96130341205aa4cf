"""Eighty made-up tickets, each a task. The argument is the number of the first."""

import json
import os
import random
import sys
from pathlib import Path

from router import route

TOPICS = {
    "billing": "invoice refund charged card receipt price",
    "delivery": "parcel late courier address tracking lost",
    "account": "password login email locked profile code",
    "repairs": "broken screen battery warranty cracked noise",
}
PRICE_OF_A_WORD = 0.00001  # Pretended: nothing is spent.
FILLER = "hello please thanks today my the order help again urgent still why"


def ticket(number: int) -> tuple[str, str]:
    rng, team = random.Random(number), list(TOPICS)[number % len(TOPICS)]
    return " ".join([*rng.sample(TOPICS[team].split(), 3), *rng.sample(FILLER.split(), 3)]), team


solved, first = [ticket(number) for number in range(5000, 5064)], int(sys.argv[1])
tasks, cost = {}, 0.0
for name in json.loads(os.environ.get("PEVO_TASKS", "null")) or map(str, range(first, first + 80)):
    text, team = ticket(int(name))
    chosen, words = route(text, solved)
    tasks[name], cost = int(chosen == team), cost + words * PRICE_OF_A_WORD
    if chosen != team and (traces := os.environ.get("EVO_TRACES_DIR")):
        trace = {"task_id": name, "failure_reason": f"{text!r} went to {chosen}, not {team}"}
        Path(traces, f"task_{name}.json").write_text(json.dumps(trace))
print(json.dumps({"score": sum(tasks.values()) / len(tasks), "tasks": tasks, "cost": round(cost, 6)}))
