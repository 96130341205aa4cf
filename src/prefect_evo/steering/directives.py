"""Directives and notes: the user's words to agents.

A directive is queued, then delivered to briefs and host conversations, then acknowledged.
"""

import secrets
from typing import Any

from prefect_evo.errors import PevoError
from prefect_evo.hooks import inbox
from prefect_evo.hooks.secrets import mask
from prefect_evo.outcome import Status
from prefect_evo.repo.project import place_of
from prefect_evo.study.records import Directive, Experiment, ManualExperiment, Note, Pruning, now
from prefect_evo.study.store import Study
from prefect_evo.text import one_line, plain

LONGEST, MOST_STANDING = 2000, 10
LONGEST_NOTE = 10_000


def direct(study: Study, text: str, experiment: Experiment | None) -> Directive:
    """Queue a directive. The same one that still waits for its first reader is not stored again."""
    text, audience = text.strip(), experiment.id if experiment else None
    if not 0 < len(text) <= LONGEST:
        raise PevoError(f"The directive has {len(text)} characters.", f"give between 1 and {LONGEST}.")
    box = _box(study, experiment) if experiment else inbox.EVERYONE
    name = f"{inbox.DIRECTIVE}{secrets.token_hex(4)}"
    with study.transaction():
        twin = study.last(Directive, text=mask(plain(text)), experiment=audience, closed_at=None)
        if twin and not inbox.readers(place_of(study.repo), twin.id):
            return twin
        if len(standing(study)) >= MOST_STANDING:
            raise PevoError(
                f"{MOST_STANDING} directives stand already.",
                "pevo directives lists them, and pevo withdraw ID takes one back.",
            )
        study.add(Directive(name, text, audience))
    directive = find(study, name)  # As stored: without secrets.
    about = f" on {experiment.id}" if experiment else ""
    message = (
        f"[pevo] A directive from the user{about}:\n{directive.text}\n"
        f"Confirm that you have read it: pevo ack {name} --study {study.name}"
    )
    inbox.post(place_of(study.repo), box, name, message)
    return directive


def find(study: Study, name: str) -> Directive:
    if found := study.last(Directive, id=name.strip().lower()):
        return found
    raise PevoError(f"There is no directive {one_line(name, 40)!r}.", "pevo directives lists them.")


def standing(study: Study) -> list[Directive]:
    return study.all(Directive, closed_at=None)


def binding(study: Study, parent: Experiment, experiment: Experiment | None) -> list[Directive]:
    """Those that belong in the brief for a child of `parent`."""
    if not (directives := standing(study)):
        return []
    audience = {None, experiment and experiment.id, *(step.id for step in study.path_to(parent))}
    return [directive for directive in directives if directive.experiment in audience]


def note_briefed(study: Study, directives: list[Directive], experiment: Experiment) -> None:
    for directive in directives:
        inbox.claim(place_of(study.repo), directive.id, experiment.id)
        if experiment.run:
            study.change(Directive, {"id": directive.id}, run=experiment.run)


def note_edited(study: Study, experiment: Experiment) -> None:
    """An agent that finished its edit has acknowledged what its brief held."""
    for directive in standing(study):
        if experiment.id in inbox.readers(place_of(study.repo), directive.id):
            acknowledge(study, directive)


def acknowledge(study: Study, directive: Directive) -> None:
    study.change(Directive, {"id": directive.id}, acknowledged_at=directive.acknowledged_at or now())


def withdraw(study: Study, directive: Directive) -> None:
    study.change(Directive, {"id": directive.id}, closed_at=directive.closed_at or now())
    inbox.withdraw(place_of(study.repo), directive.id)


def close_used(study: Study) -> None:
    """A directive lasts until a run that used it has reached a stop rule."""
    for directive in standing(study):
        if directive.run:
            withdraw(study, directive)


def view(study: Study, directive: Directive) -> dict[str, Any]:
    readers = inbox.readers(place_of(study.repo), directive.id)
    return {
        **{name: getattr(directive, name) for name in ("id", "text", "experiment", "created_at")},
        "state": "acknowledged" if directive.acknowledged_at else "delivered" if readers else "queued",
        "delivered_to": readers,
        "standing": not directive.closed_at,
        "hint": _why_unread(study, directive),
    }


def _why_unread(study: Study, directive: Directive) -> str | None:
    """Why a standing directive will be in no further brief, if that is so."""
    if directive.closed_at or not directive.experiment:
        return None
    target = study.get(directive.experiment)
    if target.status is Status.RUNNING:
        return None
    parents = (one for one in study.frontier() if one.number >= target.number)
    if any(step.id == target.id for parent in parents for step in study.path_to(parent)):
        return None
    if study.last(Pruning, experiment=target.id):
        return f"{target.id} is pruned, so no new brief will hold this. Restore it, or withdraw this."
    return f"The search does not build on {target.id}, so no new brief will hold this. Withdraw it."


def _box(study: Study, experiment: Experiment) -> str:
    if manual := study.last(ManualExperiment, experiment=experiment.id):
        return f"{study.name}.{manual.workspace}"
    if experiment.status not in (Status.KEPT, Status.HELD, Status.RUNNING):
        raise PevoError(
            f"{experiment.id} is {experiment.status}, so nobody works on it or below it.",
            "name a kept or a running experiment, or none to reach every agent.",
        )
    return f"{study.name}.{experiment.id}"


def add_note(
    study: Study, text: str, experiment: str | None = None, task: str | None = None, *, by_agent: bool = False
) -> Note:
    """Store a note, unless the same one is there already."""
    if not 0 < len(text := text.strip()) <= LONGEST_NOTE:
        raise PevoError(f"The note has {len(text)} characters.", f"give between 1 and {LONGEST_NOTE}.")
    about = None if experiment is None else study.find(experiment).id
    with study.transaction():
        if twin := study.last(Note, text=mask(plain(text)), experiment=about, task=task, by_agent=by_agent):
            return twin
        study.add(note := Note(text, about, task, by_agent=by_agent))
    return note


def remove_note(study: Study, note: Note) -> None:
    study.delete(Note, **vars(note))
