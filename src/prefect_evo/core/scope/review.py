"""Holding a commit against the scope, before anything in it runs."""

from collections.abc import Iterator

from prefect_evo.core.errors import Rejection
from prefect_evo.core.git import ABSENT, SUBMODULE, SYMLINK, Change, Repo
from prefect_evo.core.scope.regions import fixed_lines
from prefect_evo.core.scope.rules import Scope
from prefect_evo.core.text import one_line

_RESULT_CHANNELS = (b"EVO_RESULT_PATH", b"EVO_TRACES_DIR")


def review_changes(repo: Repo, scope: Scope, parent: str, commit: str) -> None:
    """Raise a `Rejection` that names what should not have changed."""
    changes = repo.changes(parent, commit)
    breaches = list(_paths(scope, changes)) or list(_contents(repo, changes))
    if breaches:
        more = f" (and {len(breaches) - 1} more)" if len(breaches) > 1 else ""
        raise Rejection(f"out of scope: {one_line(breaches[0], 300)}{more}", "\n".join(breaches[:30]))


def _paths(scope: Scope, changes: list[Change]) -> Iterator[str]:
    for change in changes:
        if refusal := scope.refusal(change.path):
            yield f"{change.path} {refusal}"
        elif change.new_mode == SYMLINK:
            yield f"{change.path} is a symbolic link, which could point past the scope"
        elif SUBMODULE in (change.old_mode, change.new_mode):
            yield f"{change.path} is a submodule"


def _contents(repo: Repo, changes: list[Change]) -> Iterator[str]:
    blobs = repo.read(blob for change in changes for blob in (change.old_blob, change.new_blob))
    for change, old, new in zip(changes, blobs[::2], blobs[1::2], strict=True):
        fixed = fixed_lines(old)
        if fixed and (change.new_mode == ABSENT or fixed != fixed_lines(new)):
            yield f"{change.path} changed outside its EVOLVE-BLOCK markers"
        for channel in _RESULT_CHANNELS:
            if channel in new and channel not in old:
                yield f"{change.path} now refers to {channel.decode()}, which is the benchmark's to write"
