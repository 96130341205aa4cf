"""A study as one git commit: a store with its rows, its files of evidence, and a list of its refs.

The commit's parents are the snapshot before it and the experiments' commits, so one ref carries them all.
"""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from prefect_evo.errors import PevoError
from prefect_evo.evaluation.artifacts import CHECKPOINT
from prefect_evo.evaluation.purposes import HIDDEN
from prefect_evo.hooks.secrets import mask, mask_json
from prefect_evo.leaks.find import scrubbed
from prefect_evo.outcome import Status
from prefect_evo.repo.git import Repo
from prefect_evo.study.database import FILE_NAME, Database, Rows
from prefect_evo.study.store import Study
from prefect_evo.workspace.files import write_files

LARGEST_FILE = 5_000_000
_NAME, _REFS, _EVIDENCE = "snapshot", "refs.json", "evidence"
_OWN = re.compile(r"(exp-\d+|baseline(-\d+)?)(\.[\w-]+)?|probes")
"""The names of the refs and the folders that travel."""
_MOST_PARENTS = 50
_FILE_MODE = "100644"


def is_held_out(table: str, row: dict[str, object]) -> bool:
    return table == "measurements" and row["purpose"] in HIDDEN


def shared_rows(rows: Rows, *, holdout: bool = False) -> Rows:
    """The rows as they travel. Their scores will be compared on other machines."""
    shared = {
        table: [row for row in own if holdout or not is_held_out(table, row)] for table, own in rows.items()
    }
    shared["epochs"] = [
        row | {"calibration": _shared_calibration(row["calibration"])} for row in rows["epochs"]
    ]
    shared["orders"] = []
    return dict(mask_json(shared))


def own_refs(study: Study) -> dict[str, str]:
    """The commits that travel, by the names of their refs."""
    form = "--format=%(refname:lstrip=3) %(objectname)"
    listed = study.repo.text("for-each-ref", form, f"refs/pevo/{study.name}/")
    return {name: commit for name, commit in map(str.split, listed.splitlines()) if _OWN.fullmatch(name)}


def take_snapshot(study: Study, previous: str | None, *, holdout: bool) -> str:
    """Commit the study on top of its previous snapshot, which is returned if nothing has changed."""
    repo, rows = study.repo, shared_rows(study.rows(), holdout=holdout)
    refs = _without_refused_workflows(repo, own_refs(study), rows)
    with tempfile.TemporaryDirectory() as scratch:
        with Database(folder := Path(scratch), _NAME) as copy:
            copy.replace_rows(rows)
        (folder / _REFS).write_text(json.dumps(refs, indent=0))
        for name, content in _evidence(study, holdout=holdout):
            write_files({f"{_EVIDENCE}/{mask(name)}": scrubbed(content)}, folder)
        tree = _tree_of(repo, folder)
    if previous and repo.tree_of(previous) == tree:
        return previous
    new = sorted({*refs.values()} - {*(_refs_in(repo, previous).values() if previous else ())})
    for start in range(0, len(new) or 1, _MOST_PARENTS):
        parents = new[start : start + _MOST_PARENTS]
        previous = repo.commit(tree, previous, f"The study {study.name}\n", also=parents)
    assert previous
    return previous


def rows_in(repo: Repo, snapshot: str) -> Rows:
    """A snapshot's rows in today's format, whichever release took it."""
    (store,) = repo.read([f"{snapshot}:{FILE_NAME}"])
    if not store:
        raise PevoError(f"The commit {snapshot[:10]} holds no study.", "pull what pevo push has written.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, FILE_NAME).write_bytes(store)
        with Database(Path(folder), _NAME) as copy:
            return copy.rows()


def is_snapshot(repo: Repo, commit: str) -> bool:
    return all(repo.resolve(f"{commit}:{name}") for name in (FILE_NAME, _REFS))


class Delivery:
    """The refs and the evidence of a snapshot that have changed since one that the study holds."""

    def __init__(self, study: Study, snapshot: str, since: str | None) -> None:
        repo, self._study = study.repo, study
        before = _refs_in(repo, since) if since else {}
        self._refs = {name: at for name, at in _refs_in(repo, snapshot).items() if before.get(name) != at}
        changes = {
            change.path.removeprefix(f"{_EVIDENCE}/"): change
            for change in repo.changes(since or repo.with_entries(None, {}), snapshot)
            if change.new_mode == _FILE_MODE and _is_evidence(PurePosixPath(change.path).parts)
        }
        self._files = dict(zip(changes, repo.read(one.new_blob for one in changes.values()), strict=True))
        probes = [name for name in changes if PurePosixPath(name).parts[0] == "probes"]
        self.probes = {name: self._files[name] for name in probes}
        old = repo.read(changes[name].old_blob for name in probes)
        self._old_probes = dict(zip(probes, old, strict=True))

    def unpack(self) -> None:
        """Other files stay. A probe that both sides have edited stays too, under a new name."""
        study = self._study
        updates = (f"update refs/pevo/{study.name}/{name} {at}\n" for name, at in self._refs.items())
        study.repo.git("update-ref", "--stdin", stdin="".join(updates).encode())
        for name, theirs in self.probes.items():
            file = study.folder / name
            if file.is_file() and (ours := file.read_bytes()) not in (theirs, self._old_probes[name]):
                file.rename(file.with_stem(f"{file.stem}-{hashlib.sha256(ours).hexdigest()[:8]}"))
        write_files(self._files, study.folder)


def _without_refused_workflows(repo: Repo, refs: dict[str, str], rows: Rows) -> dict[str, str]:
    """A job's token may push no new workflow, so one lost edit of them would block the whole study."""
    standing = (Status.KEPT, Status.HELD, Status.PRUNED)
    needed = {row["id"] for row in rows["experiments"] if row["status"] in standing}
    folders = dict(zip(refs, repo.read(f"{at}:.github/workflows" for at in refs.values()), strict=True))
    known = {folder for name, folder in folders.items() if name in needed or name.startswith("baseline")}
    return {name: at for name, at in refs.items() if folders[name] in known or not folders[name]}


def _is_evidence(parts: tuple[str, ...]) -> bool:
    is_inside = len(parts) > 2 and ".." not in parts and "\n" not in "".join(parts)
    return is_inside and parts[0] == _EVIDENCE and bool(_OWN.fullmatch(parts[1]))


def _evidence(study: Study, *, holdout: bool) -> Iterator[tuple[str, bytes]]:
    left_out = {CHECKPOINT, ".git", *(() if holdout else HIDDEN)}
    for file in study.folder.rglob("*"):
        parts = file.relative_to(study.folder).parts
        travels = _is_evidence((_EVIDENCE, *parts)) and not left_out.intersection(parts)
        if travels and file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_FILE:
            yield "/".join(parts), file.read_bytes()


def _tree_of(repo: Repo, folder: Path) -> str:
    """The files byte for byte, whatever the repository's attributes and line endings are."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    paths = b"".join(bytes(file) + b"\n" for file in files)
    blobs = repo.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=paths).split()
    names = (file.relative_to(folder).as_posix() for file in files)
    entries = {name: (_FILE_MODE, blob) for name, blob in zip(names, blobs, strict=True)}
    return repo.with_entries(None, entries)


def _refs_in(repo: Repo, snapshot: str) -> dict[str, str]:
    refs = json.loads(repo.read([f"{snapshot}:{_REFS}"])[0])
    return {name: at for name, at in refs.items() if _OWN.fullmatch(name) and re.fullmatch("[0-9a-f]+", at)}


def _shared_calibration(text: str) -> str:
    calibration = json.loads(text) | {"multi_machine": True}
    if shape := (calibration.get("holdout") or {}).get("shape"):
        shape["line"] = ""  # It quotes the held-out output.
    return json.dumps(calibration)
