"""One host's installation for a project or the user. All is worked out before the first file is written."""

import contextlib
import shutil
from pathlib import Path

from pydantic import BaseModel, ValidationError

from prefect_evo.config.user_files import rewrite
from prefect_evo.errors import PevoError
from prefect_evo.hooks import locations
from prefect_evo.hosts.base import Host
from prefect_evo.hosts.layout import Entry, Layout, Target
from prefect_evo.install.settings import SettingsMerge, digest, holds, merge, unmerge
from prefect_evo.text import listing

_LARGEST = 256 * 1024


class Manifest(BaseModel):
    files: dict[Path, str] = {}
    """The digest of each file of ours."""
    settings: dict[Path, SettingsMerge] = {}
    folders: list[Path] = []
    """Those that we made."""
    extras: dict[Path, list[Entry]] = {}
    """Entries that the user asked for on top of the layout."""
    repos: list[Path] = []
    """The git directories that the host's sandbox was granted."""


class Installation:
    def __init__(self, host: Host, target: Target) -> None:
        self.host = host
        self.target = target
        name = f"{host.name}-{digest(ascii(str(host.folder(target))))[:12]}.json"
        self._record = Path(locations.state_dir(), "installs", name)
        self.manifest = Manifest()
        with contextlib.suppress(FileNotFoundError, ValidationError):
            self.manifest = Manifest.model_validate_json(self._record.read_bytes())
        # For the user, what was granted to other repositories stays granted.
        known = [path for path in self.manifest.repos if path.is_dir() and not target.project]
        self._repos = tuple(dict.fromkeys([*known, *target.git_dirs]))
        self.layout: Layout = host.layout(Target(target.project, self._repos))

    def exists(self) -> bool:
        return bool(self.manifest.files) or any(path.exists() for path in self.layout.files)

    def faults(self) -> list[Path]:
        """The files that are not as `install` would leave them."""
        faults = [path for path, text in self.layout.files.items() if _read(path) != text]
        for path, entries in self.layout.settings.items():
            if not all(holds(path, _read(path) or "", entry) for entry in entries):
                faults.append(path)
        return faults

    def install(self, *, force: bool = False, extras: dict[Path, list[Entry]] | None = None) -> list[Path]:
        """Return the files that changed."""
        if (edited := self._edited()) and not force:
            raise PevoError(
                f"These are not as pevo wrote them: {listing(map(str, edited))}. Nothing was changed.",
                "move your versions to other names, or pass --force to replace them.",
            )
        extras = self.manifest.extras if extras is None else extras
        wanted = self._without_ours() | self.layout.files
        digests = {path: digest(text) for path, text in self.layout.files.items()}
        new = Manifest(files=digests, extras=extras, repos=list(self._repos))
        for path in dict.fromkeys([*self.layout.settings, *extras]):
            entries = [*self.layout.settings.get(path, ()), *extras.get(path, ())]
            wanted[path], new.settings[path] = merge(path, wanted.get(path, _read(path)), entries)
        missing = {folder for path in wanted for folder in path.parents if not folder.exists()}
        new.folders = sorted({*self.manifest.folders, *missing})
        locations.in_state("events")
        for folder in self.layout.needs:
            folder.mkdir(parents=True, exist_ok=True)
        changed = _write_all(wanted)
        locations.write(self._record, new.model_dump_json(indent=1))
        self.manifest = new
        return changed

    def uninstall(self, *, force: bool = False) -> tuple[list[Path], list[Path]]:
        """Return the files that changed, and those of ours that stay because the user edited them."""
        kept = [] if force else self._edited()
        changed = _write_all({path: text for path, text in self._without_ours().items() if path not in kept})
        ours = {path.parent for path in self.layout.files if path.parent.name.startswith("pevo")}
        for folder in sorted({*self.manifest.folders, *ours}, reverse=True):
            if folder in ours:
                shutil.rmtree(folder / "__pycache__", ignore_errors=True)
            with contextlib.suppress(OSError):  # The host or the user has put something there.
                folder.rmdir()
        self._record.unlink(missing_ok=True)
        return changed, kept

    def _edited(self) -> list[Path]:
        edited = []
        for path in self.layout.files | self.manifest.files:
            text, written = _read(path), self.manifest.files.get(path)
            if text is not None and text != self.layout.files.get(path) and digest(text) != written:
                edited.append(path)
        return edited

    def _without_ours(self) -> dict[Path, str | None]:
        settings = {
            path: unmerge(path, _read(path), self.manifest.settings.get(path))
            for path in {**self.layout.settings, **self.manifest.settings}
        }
        return settings | dict.fromkeys({**self.layout.files, **self.manifest.files})


def _read(path: Path) -> str | None:
    if not path.exists():
        return None
    if path.stat().st_size > _LARGEST:
        fix = "see that it holds only settings."
        raise PevoError(f"{path} is larger than 256 KB. Nothing was changed.", fix)
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise PevoError(f"{path} is not UTF-8 text.", "save it again with the encoding UTF-8.") from None


def _write_all(wanted: dict[Path, str | None]) -> list[Path]:
    """Write or, for None, delete these files. Return those that changed."""
    changed = {path: text for path, text in wanted.items() if text != _read(path)}
    rewrite({path: text for path, text in changed.items() if text is not None})
    for path in (path for path, text in changed.items() if text is None):
        path.unlink()
    return list(changed)
