"""New files that are build output, and so stay out of commits even where .gitignore forgot them."""

from pathlib import Path

from prefect_evo.core.scope.patterns import gitignore_matcher

LARGEST_NEW_FILE = 1024 * 1024
BUILD_FOLDERS = ("build", "dist", "target", "htmlcov")
"""Junk at the repository's root, unless it tracks files in them."""

has_junk_name = gitignore_matcher("""
    __pycache__/ *.py[cod] .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .tox/ .nox/ .venv/ venv/
    *.egg-info/ .eggs/ node_modules/ .gradle/ CMakeFiles/ CMakeCache.txt .coverage .coverage.* .DS_Store
    *.o *.a *.class *.prof *.orig *.rej *.swp *~ nohup.out
""")


def looks_built(path: Path) -> bool:
    """Large or binary, or a repository of its own."""
    if path.is_symlink():
        return False
    if not path.is_file() or path.stat().st_size > LARGEST_NEW_FILE:
        return True
    with path.open("rb") as file:
        return b"\0" in file.read(8000)
