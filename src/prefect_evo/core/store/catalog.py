"""The studies of a repository. Stored results stay readable where pevo.toml is absent."""

from prefect_evo.core.config.document import current_study, not_initialized, read_document, study_tables
from prefect_evo.core.errors import PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.project import data_dir
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import listing


def study_names(repo: Repo) -> tuple[list[str], str]:
    """All of them, and the current one."""
    known = {folder.name for folder in (data_dir(repo) / "studies").glob("*")}
    if (document := read_document(repo.root)) is not None:
        return sorted(known | study_tables(document).keys()), current_study(document)
    return sorted(known), min(known) if len(known) == 1 else "default"


def find_study(repo: Repo, name: str | None) -> Study:
    known, current = study_names(repo)
    if not known:
        raise not_initialized(repo.root)
    if (name := (name or current).lower()) not in known:
        raise PevoError(
            f"There is no study named {name!r}.", f"pass --study with one of {listing(known, 20)}."
        )
    return Study(repo, name)
