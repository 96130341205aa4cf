"""Making a study of another tool's work."""

import re

from prefect_evo.config.document import benchmarked_studies
from prefect_evo.errors import PevoError
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import data_dir


def free_name(repo: Repo, asked: str | None, otherwise: str) -> str:
    """A name that no study has: `default` for the first of a repository."""
    taken = set(benchmarked_studies(repo.root))
    taken |= {folder.parent.name for folder in (data_dir(repo) / "studies").glob("*/baseline")}
    name = (asked or (slug(otherwise) if taken else "default")).lower()
    if name in taken:
        raise PevoError(f"There is a study named {name!r} already.", "give another name with --study.")
    return name


def slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:50] or "imported"
