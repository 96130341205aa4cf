"""Putting the rows of two copies of a study together, given the state that they last had in common."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from prefect_evo.sharing.snapshot import is_held_out, shared_rows
from prefect_evo.study.database import Rows

Row = dict[str, Any]
_BESIDE_THE_TREE = {
    *("notes", "directives", "node_gates", "conversations", "requests"),
    *("spending", "benchmark_spending", "final_tests"),
}
"""The tables whose changes from two places can be put together."""


class Merge:
    """A tree cannot be merged, so it is taken whole from the side that changed it."""

    def __init__(self, ours: Rows, theirs: Rows, common: Rows | None) -> None:
        self._ours, self._theirs, self._common = ours, theirs, common or {}
        our_tree, their_tree = _tree(ours), _tree(theirs)
        common_tree = _tree(common) if common else None
        self.we_worked = bool(ours["epochs"]) and our_tree not in (common_tree, their_tree)
        self.they_worked = their_tree != common_tree
        self._taken, self._other = (theirs, ours) if self.they_worked else (ours, theirs)

    @property
    def would_lose_work(self) -> bool:
        """A study that was reset or recovered lacks experiments, whatever snapshot it builds on."""
        if self.we_worked and self.they_worked:
            return True
        return not _experiments(self._other) <= _experiments(self._taken)

    def rows(self) -> Rows:
        merged = {}
        for table, taken in self._taken.items():
            if table in _BESIDE_THE_TREE:
                merged[table] = self._with_both_changes(table)
            else:
                held_out = (row for row in self._other[table] if is_held_out(table, row))
                merged[table] = [*taken, *_without(held_out, taken)]
        merged["orders"] = self._ours["orders"]  # An order may name a backend, and is for this machine.
        merged["node_gates"] = _named_apart(merged["node_gates"])
        closed = {row["id"]: row for row in merged["directives"] if row["closed_at"]}
        merged["directives"] = [closed.get(row["id"], row) for row in merged["directives"]]
        return merged

    def _with_both_changes(self, table: str) -> list[Row]:
        ours, theirs, common = self._ours[table], self._theirs[table], self._common.get(table, [])
        added = _without(_without(ours, common), _without(theirs, common))
        return [*_without(theirs, _without(common, ours)), *added]


def _tree(rows: Rows) -> Rows:
    return {table: own for table, own in shared_rows(rows).items() if table not in _BESIDE_THE_TREE}


def _experiments(rows: Rows) -> set[tuple[str, str]]:
    """Each start of a study uses the same ids."""
    return {(row["id"], row["created_at"]) for row in rows["experiments"]}


def _without(rows: Iterable[Row], others: Iterable[Row]) -> list[Row]:
    """Each of `others` takes away one equal row."""
    to_drop, left = Counter(map(json.dumps, others)), []
    for row in rows:
        if to_drop[key := json.dumps(row)]:
            to_drop[key] -= 1
        else:
            left.append(row)
    return left


def _named_apart(gates: list[Row]) -> list[Row]:
    """Two people may have given two gates the same name."""
    named: dict[str, Row] = {}
    for gate in gates:
        name = gate["name"]
        if name in named:
            name = f"{name[:40]}-{hashlib.sha256(json.dumps(gate).encode()).hexdigest()[:6]}"
        named[name] = gate | {"name": name}
    return list(named.values())
