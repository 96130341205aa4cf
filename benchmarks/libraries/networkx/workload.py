"""Graphs of which meetings overlap, which are chordal, and some with further conflicts, which may not be."""

import itertools
import random

import networkx as nx


def inputs(seed):
    rng = random.Random(seed)

    def graph(index):
        starts = [rng.randrange(480) for _ in range(rng.randint(15, 35))]
        ends = [start + rng.choice([30, 45, 60, 90, 120]) for start in starts]
        conflicts = nx.empty_graph(len(starts))
        pairs = itertools.combinations(conflicts, 2)
        conflicts.add_edges_from([(a, b) for a, b in pairs if starts[a] < ends[b] and starts[b] < ends[a]])
        if index % 4 == 0:
            conflicts.add_edges_from(rng.sample(range(len(starts)), 2) for _ in range(2))
        return conflicts

    return [graph(index) for index in range(140)]
