"""Pushing and pulling a study. Neither drops anybody's work: what is replaced is kept under another name."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.config.fields import checked_name
from prefect_evo.errors import PevoError, Unreachable
from prefect_evo.manual.cleanup import reset
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo, between_collections
from prefect_evo.search import consent
from prefect_evo.sharing import history
from prefect_evo.sharing.leaks import clear_for_sending
from prefect_evo.sharing.merging import Merge
from prefect_evo.sharing.snapshot import Delivery, rows_in, take_snapshot
from prefect_evo.study.recovery import set_aside_refs
from prefect_evo.study.store import SHARED_REFS, Study, study_names

_REPLACE = (
    "pevo pull --replace takes theirs, and pevo push --replace puts yours in its place. "
    "Either keeps the other as a study of another name."
)


@dataclass(frozen=True)
class Destination:
    """A git remote, by its name or URL, or one file."""

    name: str
    is_file: bool = False


@dataclass(frozen=True)
class Pushed:
    snapshot: str
    kept_as: str | None = None
    """The study at the remote that now holds what was there."""


@dataclass(frozen=True)
class Pulled:
    found: bool
    changed: bool = False
    kept_as: str | None = None
    """The study that now holds what was here."""


class Diverged(PevoError):
    """Somebody else has pushed since this copy last met theirs."""


class _Theirs:
    """Another copy's snapshot, and how it stands to this copy."""

    def __init__(self, study: Study, snapshot: str) -> None:
        self.study, self.snapshot = study, snapshot
        self._common = history.in_common(study, snapshot)
        self._rows = rows_in(study.repo, snapshot)
        self._common_rows = self._rows if self._common == snapshot else None
        if self._common and not self._common_rows:
            self._common_rows = rows_in(study.repo, self._common)
        self.merge = Merge(study.rows(), self._rows, self._common_rows)

    @property
    def is_news(self) -> bool:
        return self._common != self.snapshot or self.merge.would_lose_work

    def take(self, source: Destination) -> None:
        study = self.study
        delivery = Delivery(study, self.snapshot, self._common)
        with study.locked(), study.transaction():  # Work by hand may have gone on meanwhile.
            merge = Merge(study.rows(), self._rows, self._common_rows)
            if merge.would_lose_work:
                raise Diverged(f"{_both_changed(study, source)}. Nothing was changed.", _REPLACE)
            if not study.latest_epoch():  # The refs of a lost store have the same names.
                set_aside_refs(study.repo, study.name, set())
            study.replace_rows(merge.rows())
            consent.note_arrivals(study, delivery.probes)
            delivery.unpack()
        history.advance(study, self.snapshot)


def push(
    study: Study, to: Destination, *, holdout: bool = False, aside: bool = True, replace: bool = False
) -> Pushed:
    """Raises `Diverged` if that would overwrite another's work. With `aside`, ours then gets a new name.

    With `replace`, theirs gets a new name instead.
    """
    if not study.latest_epoch():
        raise PevoError(f"Study {study.name!r} has no results to push.", "run pevo optimize first.")
    with _alone(study):
        there = _fetched(study, to)
        if to.is_file and not there and Path(to.name).exists():
            raise PevoError(f"{to.name} holds something else, and was left alone.", "give another --file.")
        while True:
            try:
                return _push_onto(study, to, there, holdout=holdout, aside=aside, replace=replace)
            except Unreachable as error:
                expected, there = there, _fetched(study, to)
                if there == expected:  # No other writer came first.
                    raise _explained(error) from None


def pull(study: Study, source: Destination, *, replace: bool = False) -> Pulled:
    """Take up a newer state. With `replace`, work of our own that it lacks is kept as another study."""
    with _alone(study):
        if not (there := _fetched(study, source)):
            return Pulled(found=False)
        theirs, kept_as = _Theirs(study, there), None
        if not theirs.is_news:
            history.advance(study, there)
            return Pulled(found=True)
        if replace and theirs.merge.would_lose_work:
            kept_as = reset(study, erase=False)
            theirs = _Theirs(study, there)
        theirs.take(source)
    return Pulled(found=True, changed=True, kept_as=kept_as)


def name_to_pull(repo: Repo, given: str | None) -> str:
    """The study that is meant. It need not exist here yet."""
    try:
        return checked_name(given or study_names(repo)[1])
    except ValueError as rule:
        raise PevoError(f"{given!r} cannot name a study.", f"{rule}.") from None


def studies_in(study: Study, source: Destination) -> list[str]:
    refs = user_repo.remote_refs(study.repo, source.name, f"{SHARED_REFS}/*")
    return [ref.rpartition("/")[2] for ref in refs]


@contextlib.contextmanager
def _alone(study: Study) -> Iterator[None]:
    with study.turn("sharing"):
        for ref in (study.shared_ref, _incoming(study)):
            (study.repo.git_dir / f"{ref}.lock").unlink(missing_ok=True)  # Left by a git that was killed.
        yield


def _incoming(study: Study) -> str:
    return f"refs/pevo/{study.name}/incoming"


def _fetched(study: Study, place: Destination) -> str | None:
    if place.is_file and not Path(place.name).exists():
        return None
    try:
        return user_repo.fetched(study.repo, place.name, study.shared_ref, _incoming(study))
    except Unreachable as error:
        if place.is_file:
            raise PevoError(error.cause, "give a whole file that pevo push --file wrote.") from None
        raise


def _push_onto(
    study: Study, to: Destination, there: str | None, *, holdout: bool, aside: bool, replace: bool
) -> Pushed:
    if there and (theirs := _Theirs(study, there)).is_news:
        if theirs.merge.would_lose_work:
            return _push_apart(study, to, there, holdout=holdout, aside=aside, replace=replace)
        if not theirs.merge.we_worked:
            fix = "pevo pull, then push again."
            raise Diverged(f"{to.name} has a newer state of study {study.name!r}.", fix)
        theirs.take(to)  # A note of theirs must not strand a night's work.
    snapshot = _snapshot(study, None if to.is_file else there, holdout=holdout)
    if to.is_file:
        history.advance(study, snapshot)
        with tempfile.TemporaryDirectory(prefix=".pevo-", dir=Path(to.name).parent) as folder:
            study.repo.git("bundle", "create", "--quiet", f"{folder}/draft", study.shared_ref)
            Path(folder, "draft").replace(to.name)
    else:
        user_repo.push_ref(study.repo, to.name, snapshot, study.shared_ref)
        history.advance(study, snapshot)
    return Pushed(snapshot)


def _push_apart(
    study: Study, to: Destination, there: str, *, holdout: bool, aside: bool, replace: bool
) -> Pushed:
    """The two cannot be one study, so one of them needs a new name."""
    cause = f"{_both_changed(study, to)}, and theirs was left as it is."
    if to.is_file:
        raise Diverged(cause, "give another --file, or take theirs with pevo pull --replace.")
    if not (aside or replace):
        raise Diverged(cause, _REPLACE)
    repo, snapshot = study.repo, _snapshot(study, None, holdout=holdout)
    name = f"{study.name[:50]}-{(there if replace else snapshot)[:7]}"
    user_repo.push_ref(repo, to.name, there if replace else snapshot, f"{SHARED_REFS}/{name}")
    if not replace:
        raise Diverged(f"{cause} Yours was pushed beside it: pevo pull --study {name} opens it.", _REPLACE)
    user_repo.push_ref(repo, to.name, snapshot, study.shared_ref, replacing=there)
    history.advance(study, snapshot)
    return Pushed(snapshot, kept_as=name)


def _snapshot(study: Study, there: str | None, *, holdout: bool) -> str:
    """The study as it is now. It builds on our latest snapshot, and on the remote's, `there`."""
    repo, previous = study.repo, history.latest(study)
    if there and (not previous or repo.is_ancestor(previous, there)):
        previous = there
    previous = clear_for_sending(study, previous, there)

    def commit() -> str:
        snapshot = take_snapshot(study, previous, holdout=holdout)
        if there and not repo.is_ancestor(there, snapshot):
            snapshot = repo.commit(repo.tree_of(snapshot), snapshot, "Join two copies\n", also=[there])
        return history.record(study, snapshot)

    return between_collections(repo, commit)


def _explained(error: Unreachable) -> PevoError:
    if "[remote rejected]" not in error.cause:
        return error
    fix = "the remote refused it. Mend what it says, or push to another remote or with --file."
    return PevoError(error.cause, fix)


def _both_changed(study: Study, place: Destination) -> str:
    return f"Study {study.name!r} has changed both here and in {place.name}"
