"""Rewriting files of the user's, so that each keeps its symbolic link and its mode."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path


def rewrite(texts: Mapping[Path, str]) -> None:
    """All drafts come first, so that a full disk or a read-only folder changes nothing."""
    drafts = {}
    try:
        for path, text in texts.items():
            real = path.resolve()
            real.parent.mkdir(parents=True, exist_ok=True)
            drafts[real] = draft = real.with_name(f".{real.name}.{os.getpid()}")
            draft.touch()
            if real.exists():
                shutil.copymode(real, draft)
            draft.write_bytes(text.encode())
        for real, draft in drafts.items():
            draft.replace(real)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
