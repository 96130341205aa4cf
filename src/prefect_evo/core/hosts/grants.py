"""What `pevo new` and `pevo run` write, which a host's own sandbox must allow."""

from collections.abc import Iterable
from pathlib import Path

from prefect_evo.core.project import cache_dir
from prefect_evo.hooks.places import state_dir


def written_folders(git_dirs: Iterable[Path]) -> list[Path]:
    """Not a whole git directory: its hooks and config would run code outside the sandbox."""
    inside = [git_dir / name for git_dir in git_dirs for name in ("pevo", "objects", "refs/pevo")]
    return [cache_dir(), Path(state_dir(), "events"), *inside]
