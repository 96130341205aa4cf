"""Commands that read the whole study."""

import random
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from prefect_evo.cli.common import emit, open_study
from prefect_evo.core.report.summary import brief_view, overview, summarize
from prefect_evo.core.report.wording import describe
from prefect_evo.core.store.records import Experiment
from prefect_evo.core.text import figure, one_line


def status(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        summary = (summarize if arguments.json else overview)(study)
    emit(arguments, summary, describe(summary))


def tree(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        best = study.best().id
        nodes = [*map(brief_view, [*study.db.select(Experiment, "parent IS NULL"), *study.experiments()])]
    emit(arguments, nodes, _drawn(nodes, best))


def frontier(arguments: Namespace) -> None:
    from prefect_evo.core.config.load import load_config
    from prefect_evo.core.search.frontier import candidates
    from prefect_evo.core.search.strategies import odds

    with open_study(arguments) as study:
        search = load_config(study.repo.root, study.name, {"strategy": arguments.strategy}).search
        ranked = sorted(candidates(study), key=lambda candidate: -candidate.merit)
        chances = odds(ranked, search)
        rows = [{**brief_view(study.get(one.id)), "chance": chances.get(one.id, 0.0)} for one in ranked]
    lines = [f"{row['chance']:4.0%}  {_row(row)}" for row in rows]
    emit(arguments, rows, [f"The chance of being extended next, by {search.strategy}:", *lines])


def scratchpad(arguments: Namespace) -> None:
    from prefect_evo.core.config.load import load_config
    from prefect_evo.core.search.brief import write_brief
    from prefect_evo.core.search.gates import gates_below

    with open_study(arguments) as study:
        config, best = load_config(study.repo.root, study.name), study.best()
        rng = random.Random(study.last_number())
        brief = write_brief(study, config, best, gates_below(study, config, best), None, rng)
    emit(arguments, {"parent": best.id, "brief": brief}, [brief.rstrip()])


def _row(node: dict[str, Any]) -> str:
    why = "" if node["status"] in ("kept", "discarded", "running") else f" ({one_line(node['reason'], 80)})"
    return f"{node['id']}  {node['status']}  {figure(node['score'])}  {one_line(node['hypothesis'], 80)}{why}"


def _drawn(nodes: list[dict[str, Any]], best: str) -> Iterator[str]:
    children = defaultdict(list)
    for node in nodes:
        children[node["parent"]].append(node)
    pending = [(root, "", "") for root in reversed(children[None])]
    while pending:
        node, branch, indent = pending.pop()
        yield f"{branch}{_row(node)}{'  <- best' if node['id'] == best else ''}"
        for place, child in enumerate(reversed(children[node["id"]])):
            pending.append((child, indent + ("├ " if place else "└ "), indent + ("│ " if place else "  ")))
