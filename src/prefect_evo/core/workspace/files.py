"""Removing what other programs left behind."""

import contextlib
import os
import shutil
from pathlib import Path


def remove(path: Path) -> None:
    """Remove a file, link or folder, read-only ones too (Go's module cache), never following a link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for folder, names, _ in os.walk(path):
            for child in (Path(folder, name) for name in names):
                with contextlib.suppress(OSError):
                    if not child.is_symlink():
                        child.chmod(0o700)
        shutil.rmtree(path)


def emptied(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path
