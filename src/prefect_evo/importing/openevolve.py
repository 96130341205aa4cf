"""A study from OpenEvolve's initial program and evaluator. Its base is a commit that adds them."""

import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

from prefect_evo.config.load import validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.config.write import write_study
from prefect_evo.errors import PevoError
from prefect_evo.importing import free_name, slug
from prefect_evo.importing.openevolve_files import ADAPTER, Problem
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo, run_git
from prefect_evo.repo.project import find_repo
from prefect_evo.search.baseline import start_epoch
from prefect_evo.search.context import RunContext
from prefect_evo.search.epochs import resolve_epoch
from prefect_evo.study.store import Study
from prefect_evo.workspace.files import LIMITS, copy_visible, remove


def import_openevolve(
    here: Path, problem: Problem, study: str | None, python: str | None
) -> tuple[Repo, str, str | None]:
    """The repository, the study's name and, unless the repository is new, the branch that holds the files."""
    python = python or ("python" if shutil.which("python") else "python3")
    found, empty = Repo.at(here), all(path.name == ".git" for path in here.iterdir())
    if not found or (empty and not found.resolve("HEAD")):
        root = here if empty else here / f"{slug(problem.folder.name)}-study"
        if not empty and root.exists():
            raise PevoError(f"{root} exists already.", "run this in an empty folder, or in a repository.")
        return *_in_new_repo(root, problem, study, python), None
    repo = find_repo(here)
    inside = problem.folder.is_relative_to(repo.root)
    place = problem.folder.relative_to(repo.root).as_posix() if inside else problem.folder.name
    if not inside and (repo.root / place).exists():
        raise PevoError(f"{repo.root / place} exists already.", "import that one, or rename either folder.")
    name, commit = _study_in(repo, repo.head(), place, problem, study, python)
    return repo, name, user_repo.new_branch(repo, f"pevo/import-{slug(problem.folder.name)}", commit)


def _in_new_repo(root: Path, problem: Problem, study: str | None, python: str) -> tuple[Repo, str]:
    made = [path for path in (root, root / ".git") if not path.exists()]
    run_git("init", "-q", str(root), cwd=root.parent)
    repo = find_repo(root)
    try:
        name, commit = _study_in(repo, None, ".", problem, study, python)
    except BaseException:
        for path in made:
            remove(path)
        raise
    repo.git("update-ref", "HEAD", commit)
    repo.git("read-tree", "--reset", "-u", commit)
    return repo, name


def _study_in(
    repo: Repo, parent: str | None, place: str, problem: Problem, asked: str | None, python: str
) -> tuple[str, str]:
    """Make the study. Nothing is written to pevo.toml unless the program has a score."""
    name, table = free_name(repo, asked, problem.folder.name), problem.settings(place, python)
    config = validated(StudyConfig, {**table, "name": name}, "OpenEvolve's config")
    # Its configs may hold a model's key.
    skip = {"openevolve_output", *(path.name for path in problem.configs)}
    with tempfile.TemporaryDirectory() as staging, repo.own_index(parent, Path(staging)) as aside:
        if not copy_visible(problem.folder, Path(staging, place), skip):
            raise PevoError(
                f"{problem.folder} has {LIMITS}.", "move its data out, and link that with `link`."
            )
        Path(staging, place, ADAPTER).write_bytes((files(__package__) / "evaluate.py").read_bytes())
        aside("add", "--force", "--ignore-removal", ".")
        commit = repo.commit(
            aside("write-tree").decode().strip(), parent, f"Add {problem.folder.name} for pevo\n"
        )
    with Study(repo, name) as study, study.locked():
        try:
            start_epoch(RunContext(study, resolve_epoch(repo, config, tip=commit), seed=0))
        except PevoError as error:
            remove(study.folder)
            raise PevoError(
                error.cause,
                "install what the evaluator needs, or name an interpreter that has it with --python.",
            ) from None
    write_study(repo.root, name, table)
    return name, commit
