"""A study from OpenEvolve's initial program and evaluator. Its base is a commit that adds them."""

import json
import posixpath
import shlex
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from prefect_evo.budget.pool import Budget
from prefect_evo.config.advice import advice_for
from prefect_evo.config.load import validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.config.write import write_study
from prefect_evo.errors import PevoError
from prefect_evo.importing import free_name, slug
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo, fields, run_git
from prefect_evo.repo.project import find_repo
from prefect_evo.search.baseline import start_epoch
from prefect_evo.search.context import RunContext
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.study.store import Study
from prefect_evo.text import listing, one_line
from prefect_evo.workspace.files import LIMITS, copy_visible, has_junk_name, remove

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
    """A folder in OpenEvolve's layout."""

    def __init__(self, folder: Path, program: str | None, config: str | None, python: str | None) -> None:
        """`program` and `config` are relative to the folder, or else to the current one."""
        self.folder = folder
        self._python = python or ("python" if shutil.which("python") else "python3")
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
        self._config = _read(self.configs[0]) if self.configs else _Config()

    def settings(self, place: str) -> dict[str, Any]:
        """The study's settings. `place` is where its files lie in the repository."""
        config, evaluator = self._config, self._config.evaluator
        words = [posixpath.normpath(f"{place}/{name}") for name in (ADAPTER, EVALUATOR, self.program)]
        staged = evaluator.cascade_evaluation and b"evaluate_stage1" in (self.folder / EVALUATOR).read_bytes()
        flags = []
        if staged:
            flags += ["--cascade", json.dumps(evaluator.cascade_thresholds)]
        if config.database.feature_dimensions:
            flags += ["--ignore", json.dumps(config.database.feature_dimensions)]
        if evaluator.evaluator_args:
            flags += ["--arguments", json.dumps(evaluator.evaluator_args, default=str)]
        table = {
            "objective": config.prompt.system_message.strip()[:8000],
            "benchmark": f"{self._python} {shlex.join([*words, *flags])}",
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
        why = f"{'.'.join(map(str, error.errors()[0]['loc']))}: {advice_for(error.errors()[0])}"
    except yaml.YAMLError as error:
        why = str(error)
    raise PevoError(f"{path} cannot be read ({one_line(why)}).", "correct it, or name another with --config.")


def _without_nulls(value: Any, depth: int = 2) -> Any:
    if not (depth and isinstance(value, dict)):
        return value
    return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}


def import_openevolve(here: Path, problem: Problem, study: str | None) -> tuple[Repo, str, str | None]:
    """The repository, the study's name and, unless the repository is new, the branch that holds the files."""
    found, empty = Repo.at(here), all(path.name == ".git" for path in here.iterdir())
    if not found or (empty and not found.resolve("HEAD")):
        root = here if empty else here / f"{slug(problem.folder.name)}-study"
        if not empty and root.exists():
            raise PevoError(f"{root} exists already.", "run this in an empty folder, or in a repository.")
        return *_in_new_repo(root, problem, study), None
    repo = find_repo(here)
    inside = problem.folder.is_relative_to(repo.root)
    place = problem.folder.relative_to(repo.root).as_posix() if inside else problem.folder.name
    if not inside and (repo.root / place).exists():
        raise PevoError(f"{repo.root / place} exists already.", "import that one, or rename either folder.")
    name, commit = _study_in(repo, repo.head(), place, problem, study)
    return repo, name, user_repo.new_branch(repo, f"pevo/import-{slug(problem.folder.name)}", commit)


def _in_new_repo(root: Path, problem: Problem, study: str | None) -> tuple[Repo, str]:
    made = [path for path in (root, root / ".git") if not path.exists()]
    run_git("init", "-q", str(root), cwd=root.parent)
    repo = find_repo(root)
    try:
        name, commit = _study_in(repo, None, ".", problem, study)
    except BaseException:
        for path in made:
            remove(path)
        raise
    repo.git("update-ref", "HEAD", commit)
    repo.git("read-tree", "--reset", "-u", commit)
    return repo, name


def _study_in(
    repo: Repo, parent: str | None, place: str, problem: Problem, study: str | None
) -> tuple[str, str]:
    """Make the study. Nothing is written to pevo.toml unless the program has a score."""
    name, table = free_name(repo, study, problem.folder.name), problem.settings(place)
    # Its configs may hold a model's key.
    skip = {"openevolve_output", *(path.name for path in problem.configs)}
    if linked := _ignored_in(repo, problem.folder, skip):
        table["link"] = linked
    config = validated(StudyConfig, {**table, "name": name}, "OpenEvolve's config")
    with tempfile.TemporaryDirectory() as staging, repo.own_index(parent, Path(staging)) as aside:
        if not copy_visible(problem.folder, Path(staging, place), skip):
            fix = "move its data out, and link that with `link`."
            raise PevoError(f"{problem.folder} has {LIMITS}.", fix)
        for path in linked:
            remove(Path(staging, path))
        Path(staging, place, ADAPTER).write_bytes((files(__package__) / "evaluate.py").read_bytes())
        aside("add", "--force", "--ignore-removal", ".")
        tree = aside("write-tree").decode().strip()
    commit = repo.commit(tree, parent, f"Add {problem.folder.name} for pevo\n")
    with Study(repo, name) as new, new.locked():
        try:
            start_epoch(RunContext(new, resolve_epoch(repo, config, tip=commit), seed=0, budget=Budget()))
        except PevoError as error:
            remove(new.folder)
            fix = "install what the evaluator needs, or name an interpreter that has it with --python."
            raise PevoError(error.cause, fix) from None
    write_study(repo.root, name, table)
    return name, commit


def _ignored_in(repo: Repo, folder: Path, skip: set[str]) -> list[str]:
    """What the user keeps out of git there, unless that is the problem itself."""
    if not folder.is_relative_to(repo.root):
        return []
    listed = repo.git(
        "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", str(folder)
    )
    paths = [Path(path) for path in fields(listed) if not has_junk_name(path)]
    if any((folder / EVALUATOR).is_relative_to(repo.root / path) for path in paths):
        return []
    return [path.as_posix() for path in paths if path.name not in skip and not path.name.startswith(".")]
