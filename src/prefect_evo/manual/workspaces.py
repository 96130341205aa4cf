"""The workspaces of manual experiments. Each run of one with new edits is an experiment."""

import itertools
import json
import re
import secrets
from contextlib import AbstractContextManager
from pathlib import Path

from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import Failure, PevoError
from prefect_evo.hooks import inbox, locations
from prefect_evo.manual.loose_files import Stamps, loose_files
from prefect_evo.process.locks import try_lock
from prefect_evo.repo.project import place_of, workspaces_dir
from prefect_evo.study.records import Experiment, Kind, ManualExperiment
from prefect_evo.study.store import Study
from prefect_evo.workspace.files import remove
from prefect_evo.workspace.local import Workspace
from prefect_evo.workspace.spec import StudySpec


class ManualWorkspace:
    def __init__(self, study: Study, name: str) -> None:
        self.study = study
        self.name = name
        self.box = f"{study.name}.{name}"
        self.lock = study.folder / "slots" / name
        # Hooks read it, and so does a flow whose cache directory is another.
        self._pointer = Path(place_of(study.repo).pointer(study.name, name))
        self.folder = Path(locations.read(self._pointer) or workspaces_dir(study.repo, study.name) / name)
        self.path = self.folder / "tree"
        self._given = self.folder / "given.json"
        """The loose files that it had from the start, such as linked data and what set-up made."""

    @classmethod
    def unused(cls, study: Study) -> "ManualWorkspace":
        """A folder that the store does not know may still hold somebody's work, as after a recovery."""
        workspaces = (cls(study, f"hand-{number:04d}") for number in itertools.count(study.last_number() + 1))
        return next(one for one in workspaces if not (one.is_known() or one.folder.exists()))

    def is_known(self) -> bool:
        return bool(self.study.last(ManualExperiment, workspace=self.name))

    def publish(self) -> None:
        locations.write(self._given, json.dumps(self._loose_files()))
        locations.write(self._pointer, str(self.folder))

    def start(self, parent: Experiment, hypothesis: str) -> Experiment:
        with self.study.transaction():
            experiment = self.study.create(parent, kind=Kind.MANUAL, agent="hand", hypothesis=hypothesis)
            self.study.add(ManualExperiment(experiment.id, self.name))
        return experiment

    def latest(self) -> Experiment:
        work = self.study.last(ManualExperiment, workspace=self.name)
        if not work:
            raise PevoError(f"Study {self.study.name!r} has no such workspace.", "pevo new makes one.")
        return self.study.get(work.experiment)

    def open(self, spec: StudySpec) -> Workspace:
        if not self.path.is_dir():
            raise PevoError(
                f"The workspace of {self.latest().id} is gone from {self.path}.",
                "make another with pevo new; pevo new --from EXPERIMENT starts it with a stored edit.",
            )
        return Workspace(spec, self.folder)

    def as_stored(self) -> Workspace:
        """The workspace with its epoch's settings: enough to read its files, whatever pevo.toml says now."""
        epoch = self.study.epoch_of(self.latest())
        return self.open(StudySpec(self.study.repo, StudyConfig.model_validate(epoch.config), (), ()))

    def has_edits(self) -> bool:
        """Whether its files differ from what was last committed, or else from the parent's."""
        if not self.path.is_dir():
            return False
        try:
            snapshot = self.as_stored().snapshot()
        except Failure:
            return True
        return snapshot.tree != self._committed() or bool(snapshot.in_submodules)

    def only_here(self) -> list[str]:
        """What somebody put here and no commit of the study holds. `.git` stands for their commits."""
        if not self.path.is_dir():
            return []
        given = json.loads(locations.read(self._given) or "{}")
        paths = (path for path, stamp in self._loose_files().items() if given.get(path) != stamp)
        return sorted({re.sub(r"((?:^|/)\.git)/.*", r"\1", path, flags=re.DOTALL) for path in paths})

    def move_to(self, study: str) -> Path:
        """Put its folder among those of another study, and return the place of its files."""
        (folder := self.folder.parent.with_name(study) / self.name).parent.mkdir(exist_ok=True)
        self.folder.rename(folder)
        locations.write(self._pointer, str(folder))
        self.drop_messages()
        return folder / self.path.name

    def is_busy(self) -> bool:
        with try_lock(self.lock, shared=True) as free:
            return not free

    def held(self) -> AbstractContextManager[object]:
        return self.study.turn(self.name)

    def remove(self) -> None:
        self._pointer.unlink(missing_ok=True)
        remove(self.folder)
        self.drop_messages()

    def tell(self, text: str) -> None:
        """Leave word for the conversations that work here, in place of any older word."""
        self.drop_messages(inbox.VERDICT)
        name, message = f"{inbox.VERDICT}{secrets.token_hex(4)}", f"[pevo] {text}"
        inbox.post(place_of(self.study.repo), self.box, name, message.encode(errors="replace").decode())

    def drop_messages(self, kind: str = "") -> None:
        for message in Path(place_of(self.study.repo).hosts, "mail", self.box).glob(f"{kind}*"):
            message.unlink(missing_ok=True)

    def _committed(self) -> str:
        latest = self.latest()
        return str(latest.tree or self.study.get(latest.parent).tree)

    def _loose_files(self) -> Stamps:
        return loose_files(self.study.repo, self.path, self._committed())


def manual_workspaces(study: Study) -> list[ManualWorkspace]:
    names = locations.names_in(place_of(study.repo).pointer(study.name, ""))
    return [workspace for name in names if (workspace := ManualWorkspace(study, name)).is_known()]


def workspace_of(study: Study, experiment: Experiment) -> ManualWorkspace:
    if work := study.last(ManualExperiment, experiment=experiment.id):
        return ManualWorkspace(study, work.workspace)
    raise PevoError(
        f"{experiment.id} was not made by hand, so it has no workspace.",
        f"start one with its edit: pevo new --from {experiment.id}",
    )


def workspace_around(study: Study, folder: Path) -> ManualWorkspace | None:
    place = locations.locate(str(folder))
    inside = place and place.study == study.name and place.workspace.startswith("hand-")
    return ManualWorkspace(study, place.workspace) if place and inside else None
