"""A problem in OpenEvolve's layout, as a table of pevo.toml."""

import json
import posixpath
import shlex
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from prefect_evo.errors import PevoError
from prefect_evo.text import listing, one_line

EVALUATOR, ADAPTER = "evaluator.py", "pevo_evaluate.py"


class _Prompt(BaseModel):
    system_message: str = ""


class _Evaluator(BaseModel):
    timeout: float = 300
    cascade_evaluation: bool = True
    cascade_thresholds: list[float] = [0.5, 0.75]
    evaluator_args: dict[str, Any] = {}


class _Database(BaseModel):
    feature_dimensions: list[str] = []


class _Config(BaseModel):
    max_iterations: int | None = None
    prompt: _Prompt = _Prompt()
    evaluator: _Evaluator = _Evaluator()
    database: _Database = _Database()


class Problem:
    def __init__(self, folder: Path, program: str | None, config: str | None) -> None:
        """`program` and `config` are relative to the folder, or else to the current one."""
        self.folder = folder
        if not (folder / EVALUATOR).is_file():
            raise PevoError(f"There is no {EVALUATOR} in {folder}.", "give the folder that holds it.")
        found = [self._named(program)] if program else sorted(folder.glob("initial_program.*"))
        if len(found) != 1 or not found[0].is_relative_to(folder):
            raise PevoError(
                f"{folder} must hold one initial program; found: {listing(map(str, found)) or 'none'}.",
                "name the program in that folder with --program.",
            )
        self.program = found[0].relative_to(folder).as_posix()
        usual = sorted(folder.glob("config*.y*ml"), key=lambda path: (path.stem != "config", path.name))
        self.configs = [self._named(config), *usual] if config else usual
        self.config_file = next(iter(self.configs), None)
        self._config = _read(self.config_file) if self.config_file else _Config()

    def settings(self, place: str, python: str) -> dict[str, Any]:
        """The study's settings. `place` is where its files lie in the repository."""
        config, evaluator = self._config, self._config.evaluator
        words = [
            posixpath.normpath(posixpath.join(place, name)) for name in (ADAPTER, EVALUATOR, self.program)
        ]
        staged = evaluator.cascade_evaluation and b"evaluate_stage1" in (self.folder / EVALUATOR).read_bytes()
        options = {
            "--cascade": evaluator.cascade_thresholds if staged else None,
            "--ignore": config.database.feature_dimensions or None,
            "--arguments": evaluator.evaluator_args or None,
        }
        flags = []
        for flag, value in options.items():
            if value is not None:
                flags += [flag, json.dumps(value, default=str)]
        table = {
            "objective": config.prompt.system_message.strip()[:8000],
            "benchmark": f"{python} {shlex.join([*words, *flags])}",
            "goal": "max",
            "edit": [words[-1]],
            "timeout": evaluator.timeout * (3 if staged else 1),  # OpenEvolve gives each stage that long.
            "search": config.max_iterations and {"experiments": config.max_iterations},
        }
        return {key: value for key, value in table.items() if value}

    def _named(self, name: str) -> Path:
        for path in (self.folder / name, Path(name)):
            if path.is_file():
                return path.resolve()
        raise PevoError(f"There is no file {name} in {self.folder}.", "correct its name.")


def _read(path: Path) -> _Config:
    try:
        return _Config.model_validate(_without_nulls(yaml.safe_load(path.read_bytes()) or {}))
    except ValidationError as error:
        why = f"{'.'.join(map(str, error.errors()[0]['loc']))}: {error.errors()[0]['msg']}"
    except yaml.YAMLError as error:
        why = str(error)
    raise PevoError(f"{path} cannot be read ({one_line(why)}).", "correct it, or name another with --config.")


def _without_nulls(value: Any, depth: int = 2) -> Any:
    if not (depth and isinstance(value, dict)):
        return value
    return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}
