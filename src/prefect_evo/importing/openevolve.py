"""A problem in the layout of OpenEvolve or SkyDiscover: an initial program, an evaluator and a config."""

import json
import os
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from prefect_evo.config.advice import first_problem
from prefect_evo.errors import PevoError
from prefect_evo.importing.problem import Problem, copy_folder, under
from prefect_evo.leaks.find import scrubbed
from prefect_evo.paths import is_source
from prefect_evo.repo.git import Repo, fields
from prefect_evo.text import decoded, listing, one_line
from prefect_evo.workspace.files import has_junk_name

_EVALUATOR, _NESTED, _OUTPUT = "evaluator.py", "evaluator/evaluator.py", "openevolve_output"
_OPENEVOLVE_THRESHOLDS, _SKYDISCOVER_THRESHOLDS = [0.5, 0.75], [0.3, 0.6]


class _Prompt(BaseModel):
    system_message: str = ""


class _Evaluator(BaseModel):
    timeout: float = 300
    cascade_evaluation: bool = True
    cascade_thresholds: list[float] | None = None
    evaluator_args: dict[str, Any] = {}


class _Database(BaseModel):
    feature_dimensions: list[str] = []


class _Config(BaseModel):
    max_iterations: int | None = None
    file_suffix: str = ".py"
    prompt: _Prompt = _Prompt()
    evaluator: _Evaluator = _Evaluator()
    database: _Database = _Database()


class OpenEvolveProblem(Problem):
    adapter = "pevo_evaluate.py"

    def __init__(
        self,
        folder: Path,
        python: str | None,
        score_kind: str,
        *,
        program: str | None = None,
        config: str | None = None,
        skydiscover: bool = False,
    ) -> None:
        """`program` and `config` are relative to the folder, or else to the current one."""
        super().__init__(folder, python)
        self._score_kind = score_kind
        found = [folder / name for name in (_EVALUATOR, _NESTED) if (folder / name).is_file()]
        if not found:
            fix = "give the folder that holds it, or that holds its folder `evaluator`."
            raise PevoError(f"There is no {_EVALUATOR} in {folder}.", fix)
        self._evaluator = found[0]
        named, given = (self._named(name) if name else None for name in (program, config))
        programs = [named] if named else folder.glob("init*_program*")
        if folder.name == "evaluator" and not any(path.is_relative_to(folder) for path in programs):
            self.folder = folder.parent
        self._is_skydiscover = skydiscover or self._evaluator.parent != self.folder
        usual = sorted(self.folder.glob("config*.y*ml"), key=lambda path: (path.stem != "config", path.name))
        self._configs = [given, *usual] if given else usual
        self._config = _read(self._configs[0]) if self._configs else _Config()
        if self._configs:
            self.remarks.append(f"Its settings are from {self._configs[0].name}.")
        self._program = named or self._initial_program()
        if not self._program.is_relative_to(self.folder):
            raise PevoError(f"{self._program} lies outside {self.folder}.", "move it into that folder.")
        # Its configs may hold a model's key.
        self._skip = {_OUTPUT, *(path.name for path in self._configs)}

    def write_files(self, target: Path) -> None:
        copy_folder(self.folder, target, self._skip)

    def needed_configs(self) -> dict[str, bytes]:
        code = b"\n".join(path.read_bytes() for path in self._sources())
        names = {path.name for path in self._configs}
        read = (name for name in names if f'{name}"'.encode() in code or f"{name}'".encode() in code)
        paths = (path for name in read for path in self.folder.rglob(name) if self._is_own(path))
        return {
            path.relative_to(self.folder).as_posix(): scrubbed(
                yaml.safe_dump(_without_models(_load(path)), sort_keys=False).encode()
            )
            for path in paths
        }

    def settings(self, place: str) -> dict[str, Any]:
        config, evaluator = self._config, self._config.evaluator
        staged = evaluator.cascade_evaluation and b"evaluate_stage1" in self._evaluator.read_bytes()
        words = [self._path(place, self._evaluator), self._path(place, self._program)]
        if staged:
            usual = _SKYDISCOVER_THRESHOLDS if self._is_skydiscover else _OPENEVOLVE_THRESHOLDS
            given = evaluator.cascade_thresholds
            words += ["--cascade", json.dumps(usual if given is None else given)]
        if config.database.feature_dimensions:
            words += ["--ignore", json.dumps(config.database.feature_dimensions)]
        if evaluator.evaluator_args:
            words += ["--arguments", json.dumps(evaluator.evaluator_args, default=str)]
        editable = [self._program, *(self._own_data() if self._score_kind == "object" else ())]
        return {
            "objective": self._objective(),
            "benchmark": self.command(place, *words),
            "goal": "max",
            "score_kind": self._score_kind,
            "edit": [self._path(place, path) for path in editable],
            "timeout": evaluator.timeout * (3 if staged else 1),  # OpenEvolve gives each stage that long.
            "search": config.max_iterations and {"experiments": config.max_iterations},
        }

    def linked(self, repo: Repo) -> list[str]:
        """What the user keeps out of git there, unless that is the problem itself."""
        if not self.folder.is_relative_to(repo.root):
            return []
        listed = repo.git(
            "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", str(self.folder)
        )
        paths = [Path(path) for path in fields(listed) if not has_junk_name(path)]
        if any(self._evaluator.is_relative_to(repo.root / path) for path in paths):
            return []
        return [path.as_posix() for path in paths if path.name not in self._skip and path.name[0] != "."]

    def _initial_program(self) -> Path:
        """Of several, the one with the usual name and the config's suffix."""
        found = [path for path in sorted(self.folder.glob("init*")) if path.is_file()]
        found = [path for path in found if not has_junk_name(path.name)]
        for pattern in (f"initial_program{self._config.file_suffix}", "initial_program.*", "init*"):
            if len(matching := [path for path in found if path.match(pattern)]) == 1:
                if others := [path.name for path in found if path not in matching]:
                    said = f"It starts from {matching[0].name}. --program chooses another: {listing(others)}."
                    self.remarks.append(said)
                return matching[0]
        names = listing(path.name for path in found) or "none"
        fix = "name the program in that folder with --program."
        raise PevoError(f"{self.folder} must hold one initial program; found: {names}.", fix)

    def _objective(self) -> str:
        """The system message, which may be the name of a file."""
        message = self._config.prompt.system_message.strip()
        if message and os.path.isfile(path := self._configs[0].parent / message):  # noqa: PTH113 - any length.
            return decoded(path.read_bytes()).strip()
        return message

    def _own_data(self) -> list[Path]:
        """The files beside the program that only it names. The scope allows new ones by itself."""
        sources = self._sources()
        others = b"\n".join(path.read_bytes() for path in sources if not self._is_a_program(path))
        own, beside = self._program.read_bytes(), sorted(self._program.parent.glob("?*.*"))
        data = (path for path in beside if path.is_file() and path not in sources)
        return [path for path in data if path.name.encode() in own and path.name.encode() not in others]

    def _sources(self) -> list[Path]:
        return [path for path in self.folder.rglob("*") if is_source(path.name) and self._is_own(path)]

    def _is_own(self, path: Path) -> bool:
        """Whether it is a file of the problem, and not of an environment or an earlier run."""
        inside = path.relative_to(self.folder)
        is_skipped = any(part[0] == "." or part == _OUTPUT for part in inside.parts)
        return not (is_skipped or has_junk_name(inside.as_posix())) and path.is_file()

    def _is_a_program(self, path: Path) -> bool:
        return path == self._program or path.name.startswith("initial_program")

    def _path(self, place: str, path: Path) -> str:
        return under(place, path.relative_to(self.folder).as_posix())

    def _named(self, name: str) -> Path:
        for path in (self.folder / name, Path(name)):
            if path.is_file():
                return path.resolve()
        raise PevoError(f"There is no file {name} in {self.folder}.", "correct its name.")


def _read(path: Path) -> _Config:
    try:
        return _Config.model_validate(_without_nulls(_load(path) or {}))
    except ValidationError as error:
        raise _unreadable(path, first_problem(error)) from None


def _load(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise _unreadable(path, str(error)) from None


def _unreadable(path: Path, why: str) -> PevoError:
    return PevoError(
        f"{path} cannot be read ({one_line(why)}).", "correct it, or name another with --config."
    )


def _without_models(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_models, value))
    if not isinstance(value, dict):
        return value
    return {key: _without_models(item) for key, item in value.items() if key not in ("llm", "api_key")}


def _without_nulls(value: Any, depth: int = 2) -> Any:
    if not (depth and isinstance(value, dict)):
        return value
    return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}
