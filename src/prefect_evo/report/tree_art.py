"""The lines that `pevo tree` draws before each experiment."""

from collections import defaultdict
from collections.abc import Iterator, Mapping


def tree_art(parents: Mapping[str, str | None], best: str) -> Iterator[tuple[str, str]]:
    """Each experiment with the lines before it. `parents` must list a parent before its children.

    A chain of experiments stays in one column, as in `git log --graph`: the path to the best, or else
    that with the most descendants. Only side branches are indented, so 5,000 need at most 14 columns.
    """
    children, weights = defaultdict[str | None, list[str]](list), dict.fromkeys(parents, 1)
    for name, parent in parents.items():
        children[parent].append(name)
    weights[best] = len(parents)
    for name, parent in reversed([*parents.items()]):
        if parent:
            weights[parent] += weights[name]
    pending = [(root, "", "") for root in reversed(children[None])]
    while pending:
        name, branch, indent = pending.pop()
        yield name, branch + ("* " if weights[name] > 1 or not branch else " ")
        heir = max(children[name], key=weights.__getitem__, default=None)
        if heir and weights[heir] > 1:
            pending.append((heir, indent, indent))
        else:
            heir = None
        for place, child in enumerate(reversed([one for one in children[name] if one != heir])):
            is_last = not (place or heir)
            pending.append(
                (child, indent + ("└─" if is_last else "├─"), indent + ("  " if is_last else "│ "))
            )
