"""Code that the user's checkout has and a workspace lacks, because git ignores it."""

import posixpath
import re
import shlex

from prefect_evo.errors import PevoError
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.paths import is_source, within
from prefect_evo.repo.git import Repo, fields
from prefect_evo.text import listing
from prefect_evo.workspace.files import has_junk_name

_EXTENSION = re.compile(r"(?!lib)\w+(\.[\w-]+)?\.(so|pyd|node)")
_MOST_FILES = 50


def ignored_paths(repo: Repo) -> list[str]:
    """What git ignores in the checkout, other than caches. A whole folder stands for its files."""
    ignored = fields(repo.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
    kept = (path for path in ignored[:2000] if path.endswith("node_modules/") or not has_junk_name(path))
    return [path.rstrip("/") for path in kept]


def check_ignored_code(context: StageContext, override: str) -> None:
    """Refuse a baseline that would run a fallback in place of a compiled extension. Warn of a source."""
    ignored = (path for path in ignored_paths(context.repo) if not within(path, set(context.config.link)))
    code = [path for path in ignored if is_source(path) or _is_extension(path)]
    imported = [path for path in code[:_MOST_FILES] if _is_imported(context, path)]
    missing = _missing(context, imported)
    if not missing:
        return
    if extensions := list(filter(_is_extension, missing)):
        raise PevoError(
            f"Your checkout has {listing(extensions)}, which git ignores, so workspaces lack it and the "
            "benchmark would measure other code than you run.",
            "have it built from each experiment's sources with pevo init --setup CMD. If its sources are "
            f"not to change: pevo init --link {shlex.quote(extensions[0])}. {override}",
        )
    context.warn(
        f"Your code imports {listing(missing)}, which git ignores, so workspaces run without it. "
        f"If it matters: pevo init --link {shlex.quote(missing[0])}"
    )


def _is_extension(path: str) -> bool:
    return bool(_EXTENSION.fullmatch(posixpath.basename(path)))


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _is_imported(context: StageContext, path: str) -> bool:
    """Whether committed code imports it. One that is built from a committed source does not count."""
    repo, commit, stem = context.repo, context.request.commits[0], _stem(path)
    if not re.fullmatch(r"[\w-]+", stem):
        return False
    beside = posixpath.join(posixpath.dirname(path), f"{stem}.")
    if not _is_extension(path) and any(one.startswith(beside) for one in repo.files(commit)):
        return False
    pattern = rf"(import|from|require|include).*[^A-Za-z0-9_]{stem}([^A-Za-z0-9_]|$)"
    found = fields(repo.git("grep", "-zlIE", pattern, commit, check=False))
    return any(map(is_source, found))


def _missing(context: StageContext, paths: list[str]) -> list[str]:
    """Set-up may have made the same module, with another tag in its name or in another folder."""
    if not paths:
        return []
    patterns = (f"{_stem(path)}.*{path.rpartition('.')[2]}" for path in paths)
    tests = " -o ".join(f"-name {shlex.quote(pattern)}" for pattern in patterns)
    found = context.candidate.run(rf"find . ../installed \( {tests} \) 2>/dev/null || true", "ignored")
    present = {_stem(line) for line in found.stdout.tail.text().splitlines()}
    return [path for path in paths if _stem(path) not in present]
