"""The benchmarks, tests and environments that a project's files suggest. Nothing here runs any of them."""

from collections.abc import Iterator
from posixpath import join

from prefect_evo.repo.git import Repo
from prefect_evo.suggest import javascript, native, others, python
from prefect_evo.suggest.node_environment import node_environments
from prefect_evo.suggest.project import Project
from prefect_evo.suggest.python_environment import python_environments
from prefect_evo.suggest.suggestion import Environment, Suggestion, Tests

_LANGUAGES = (python, native, javascript, others)


def project_in(repo: Repo, folder: str = "") -> Project:
    """The project in a folder of the repository's `HEAD`, with paths from that folder."""
    tree = f"{repo.head()}:{folder}"
    files = repo.files(tree) if repo.resolve(tree) else {}
    return Project(files, lambda paths: repo.read(f"HEAD:{join(folder, path)}" for path in paths))


def benchmarks_of(project: Project) -> list[Suggestion]:
    """The likeliest first: tools before scripts, and the project's main language before others."""
    found = [one for language in _LANGUAGES for one in language.benchmarks(project)]
    main = others.language_of(project)
    return sorted(found, key=lambda one: (not one.goal, one.language != main))


def tests_of(project: Project, benchmark: Suggestion | None = None) -> list[Tests]:
    """Those in the benchmark's language first."""
    found = [one for language in _LANGUAGES for one in language.tests(project, benchmark)]
    wanted = (benchmark and benchmark.language) or others.language_of(project)
    return sorted(found, key=lambda one: one.language != wanted)


def environments_of(project: Project, benchmark: Suggestion, installed: list[str]) -> Iterator[Environment]:
    """Those to try, in order. `installed` has the paths that git ignores in the user's checkout."""
    if benchmark.language == "python":
        runners = ["pytest"] if python.uses_pytest(project) else []
        yield from python_environments(project, [*benchmark.needs, *runners])
    elif benchmark.language == "node":
        yield from node_environments(project, benchmark.files, installed)
    else:
        yield Environment()
