"""Taking wins out of the search, and putting them back. Neither can make a win."""

from prefect_evo.errors import PevoError
from prefect_evo.steering.directives import add_note, remove_note
from prefect_evo.steering.holding import settle_win
from prefect_evo.study.records import Note, Pruning
from prefect_evo.study.store import Study

_NOT_EXTENDED = "No longer extended: "
"""The start of the note that tells agents why."""


def prune(study: Study, name: str, why: str, *, exhausted: bool) -> list[str]:
    """Return the ids that it took out. Descendants and merges go too: their commits hold the same change."""
    with study.transaction():
        root = study.find(name)
        if not root.parent:
            raise PevoError("The baseline cannot be pruned.", "to start afresh, use pevo reset.")
        if not root.status.is_win:
            raise PevoError(
                f"{root.id} is {root.status}, and only a kept or held experiment can be pruned.",
                "pevo frontier lists those; pevo abort and pevo discard end one that is running.",
            )
        if exhausted:
            if not study.last(Pruning, experiment=root.id):
                study.add(Pruning(root.id, root.id, exhausted=True, reason=root.reason))
            if why:
                add_note(study, f"{_NOT_EXTENDED}{why}", root.id)
            return [root.id]
        taken = study.wins_containing(root)
        for experiment in taken:
            study.take_out(experiment, root.id, why)
    return [experiment.id for experiment in taken]


def restore(study: Study, name: str) -> list[str]:
    with study.transaction():
        root = study.find(name)
        if above := study.pruning_above(root):
            raise PevoError(f"{root.id} builds on {above.root}, which is pruned.", f"restore {above.root}.")
        prunings = study.all(Pruning, root=root.id)
        if not prunings:
            raise PevoError(
                f"{root.id} is {root.status}, not pruned, and a restore changes no verdict.",
                f"to try its edit again, use pevo new --from {root.id}.",
            )
        study.delete(Pruning, root=root.id)
        for note in study.all(Note, experiment=root.id):
            if note.text.startswith(_NOT_EXTENDED):
                remove_note(study, note)
        restored = []
        for pruning in sorted(prunings, key=lambda one: study.get(one.experiment).number):
            win = study.update(study.get(pruning.experiment), reason=pruning.reason)
            if settle_win(study, win).status.is_win:  # A merge may hold another pruned win.
                restored.append(win.id)
    return sorted(set(restored))
