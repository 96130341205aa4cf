"""Pushing and pulling a study. Its snapshots only ever move forward, as a branch does."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.config.fields import checked_name
from prefect_evo.errors import PevoError, Unreachable
from prefect_evo.manual.cleanup import reset
from prefect_evo.process.locks import first_free
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo, between_collections
from prefect_evo.sharing.leaks import clear_for_sending
from prefect_evo.sharing.snapshot import is_held_out, rows_in, shared_rows, take_snapshot, unpack
from prefect_evo.study.database import Rows
from prefect_evo.study.store import Study, study_names

NAMESPACE = "refs/pevo-studies"
"""Here and at a remote: the latest snapshot of each study."""
_REPLACE = "pevo pull --replace takes theirs, and keeps yours as a study of another name."
_ONLY_ADDED_TO = {
    *("notes", "directives", "node_gates", "orders", "conversations", "requests"),
    *("spending", "benchmark_spending", "final_tests"),
}
"""The tables whose new rows from two places can simply be put together."""


@dataclass(frozen=True)
class Destination:
    """A git remote, by its name or URL, or one file."""

    name: str
    is_file: bool = False


@dataclass(frozen=True)
class Pulled:
    found: bool
    changed: bool = False
    kept_as: str | None = None
    """The study that now holds what was here."""


class Diverged(PevoError):
    """Somebody else has pushed since this copy last met theirs."""


def push(study: Study, to: Destination, *, holdout: bool = False, aside: bool = True) -> str:
    """Send the study, and return its snapshot.

    Raises `Diverged` if that would overwrite another's work. With `aside`, ours then goes under a new name.
    """
    if not study.latest_epoch():
        raise PevoError(f"Study {study.name!r} has no results to push.", "run pevo optimize first.")
    with first_free([study.folder / "slots" / "sharing"]):
        known = study.repo.resolve(_ref(study.name))
        theirs = _theirs(study, to)
        is_behind = _is_behind(study, to, theirs, known)
        if is_behind and not _has_own_work(study, known):
            fix = "pevo pull, then push again."
            raise Diverged(f"{to.name} has a newer state of study {study.name!r}.", fix)

        sent = None if to.is_file or is_behind else theirs  # A file is written whole each time.
        previous = clear_for_sending(study, known, sent)

        def commit() -> str:
            snapshot = take_snapshot(study, previous, holdout=holdout)
            study.repo.pin(f"{study.name}/outgoing", snapshot)
            return snapshot

        snapshot = between_collections(study.repo, commit)
        if is_behind or not _sent(study, to, snapshot):
            raise _diverged(study, to, snapshot, aside=aside and not to.is_file)
    return snapshot


def pull(study: Study, source: Destination, *, replace: bool = False) -> Pulled:
    """Take up a newer state. With `replace`, work of our own that it lacks is kept as another study."""
    repo = study.repo
    with first_free([study.folder / "slots" / "sharing"]):
        if not (theirs := _theirs(study, source)):
            return Pulled(found=False)
        known = repo.resolve(_ref(study.name)) if study.latest_epoch() else None
        if known and repo.is_ancestor(theirs, known):
            return Pulled(found=True)
        incoming, kept_as = rows_in(repo, theirs), None
        if _has_own_work(study, known) or (known and not repo.is_ancestor(known, theirs)):
            if not replace:
                raise Diverged(
                    f"Study {study.name!r} has changed both here and in {source.name}. Nothing was changed.",
                    _REPLACE,
                )
            kept_as, known = reset(study, erase=False), None
        with study.locked():
            unpack(study, theirs)
            study.replace_rows(_merged(incoming, study.rows(), rows_in(repo, known) if known else {}))
            repo.git("update-ref", _ref(study.name), theirs)
    return Pulled(found=True, changed=True, kept_as=kept_as)


def name_to_pull(repo: Repo, given: str | None) -> str:
    """The study that is meant. It need not exist here yet."""
    try:
        return checked_name(given or study_names(repo)[1])
    except ValueError as rule:
        raise PevoError(f"{given!r} cannot name a study.", f"{rule}.") from None


def studies_in(study: Study, source: Destination) -> list[str]:
    refs = user_repo.remote_refs(study.repo, source.name, f"{NAMESPACE}/*")
    return [ref.rpartition("/")[2] for ref in refs]


def _ref(name: str) -> str:
    return f"{NAMESPACE}/{name}"


def _theirs(study: Study, place: Destination) -> str | None:
    if place.is_file and not Path(place.name).exists():
        return None
    return user_repo.fetched(study.repo, place.name, _ref(study.name), f"refs/pevo/{study.name}/incoming")


def _is_behind(study: Study, place: Destination, theirs: str | None, known: str | None) -> bool:
    if place.is_file and not theirs and Path(place.name).exists():
        raise PevoError(f"{place.name} holds something else, and was left alone.", "give another --file.")
    return bool(theirs and not (known and study.repo.is_ancestor(theirs, known)))


def _sent(study: Study, to: Destination, snapshot: str) -> bool:
    """False if another writer came first."""
    repo, ref = study.repo, _ref(study.name)
    if not to.is_file:
        try:
            user_repo.push_ref(repo, to.name, snapshot, ref)
        except Unreachable:
            if _is_behind(study, to, _theirs(study, to), snapshot):
                return False
            raise
    repo.git("update-ref", ref, snapshot)
    if to.is_file:
        repo.git("bundle", "create", "--quiet", to.name, ref)
    return True


def _diverged(study: Study, to: Destination, snapshot: str, *, aside: bool) -> Diverged:
    cause = f"Study {study.name!r} has changed both here and in {to.name}, and theirs was left as it is."
    if aside:
        user_repo.push_ref(study.repo, to.name, snapshot, _ref(name := f"{study.name[:50]}-{snapshot[:7]}"))
        cause += f" Yours was pushed beside it: pevo pull --study {name} opens it."
    return Diverged(cause, _REPLACE)


def _has_own_work(study: Study, known: str | None) -> bool:
    """Whether the tree has changed here since the snapshot that we know."""
    if not (known and study.latest_epoch()):
        return bool(study.latest_epoch())
    ours, then = shared_rows(study.rows()), shared_rows(rows_in(study.repo, known))
    return any(ours[table] != then[table] for table in ours.keys() - _ONLY_ADDED_TO)


def _merged(theirs: Rows, ours: Rows, then: Rows) -> Rows:
    """Their rows, with the notes and the like that we have added since, and our held-out runs."""
    merged = {}
    for table, rows in theirs.items():
        is_kept = table in _ONLY_ADDED_TO
        own = Counter(json.dumps(row) for row in ours[table] if is_kept or is_held_out(table, row))
        own -= Counter(map(json.dumps, then.get(table, ()) if is_kept else rows))
        merged[table] = [*rows, *map(json.loads, own.elements())]
    return merged
