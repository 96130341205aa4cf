"""A clone for one run, on a machine that keeps nothing. The study comes from its remote, and goes back."""

import contextlib
import functools
import inspect
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ParamSpec, TypeVar

from prefect_evo.errors import PevoError
from prefect_evo.process.supervisor import supervised
from prefect_evo.process.threads import repeating
from prefect_evo.progress import progress
from prefect_evo.repo import user_repo
from prefect_evo.repo.project import cache_dir, find_repo, workspaces_dir
from prefect_evo.search import consent
from prefect_evo.sharing.sync import Destination, name_to_pull, pull, push
from prefect_evo.study.store import Study
from prefect_evo.workspace.files import remove

PUSH_SECONDS = 600
"""How much of a run is lost at most if its machine vanishes."""
_ORIGIN = Destination("origin")
_URL = re.compile(r"[a-z+]+://|[\w.-]+@[\w.-]+:")

P = ParamSpec("P")
R = TypeVar("R")


def in_clone(**defaults: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Let a flow's `repo` be a git URL. It then works in a clone, with `defaults` for empty parameters."""

    def decorate(fn: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(fn)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            call = inspect.signature(fn).bind(*args, **kwargs)
            given = call.arguments
            url = (given.get("repo") or "").strip()
            if given.get("event") or not _URL.match(url):
                return fn(*args, **kwargs)
            given |= {name: value for name, value in defaults.items() if not given.get(name)}
            with cloned(url, given.get("study")) as folder:
                given["repo"] = str(folder)
                return fn(*call.args, **call.kwargs)

        return run

    return decorate


def _agree_to_checks(study: Study) -> None:
    """Whoever names a URL runs its code. Gates and probes get the same rights; settings could add more."""
    if checks := [command for command in consent.waiting(study) if command.kind != "setting"]:
        progress.info(consent.describe(study, checks))
        consent.agree(study, checks)


@contextlib.contextmanager
def cloned(url: str, name: str | None) -> Iterator[Path]:
    """However the block ends, the study is pushed. If that fails, the clone is kept."""
    if re.match(r"\w+://[^/@]*:[^/@]*@", url):
        raise PevoError("The URL holds a password.", "give the worker an SSH key or a git credential helper.")
    (home := cache_dir() / "clones").mkdir(parents=True, exist_ok=True)
    title = re.findall(r"\w[\w-]*", url.removesuffix(".git"))[-1]
    (folder := Path(tempfile.mkdtemp(dir=home), title)).mkdir()
    with contextlib.ExitStack() as cleanup, supervised():
        cleanup.callback(remove, folder.parent)
        user_repo.clone(url, folder)
        repo = find_repo(folder)
        cleanup.callback(remove, workspaces_dir(repo, "any").parent)
        with Study(repo, name := name_to_pull(repo, name)) as study:
            pull(study, _ORIGIN)
            _agree_to_checks(study)
        with Study(repo, name) as study:
            before = study.rows()
            try:
                with pushing_meanwhile(study):
                    yield folder
            finally:
                if study.latest_epoch() and study.rows() != before:
                    kept = cleanup.pop_all()
                    _push_or_say_where(study)
                    kept.close()


def pushing_meanwhile(study: Study) -> contextlib.AbstractContextManager[None]:
    return repeating(PUSH_SECONDS, lambda: _push_quietly(study))


def _push_or_say_where(study: Study) -> None:
    try:
        push(study, _ORIGIN)
    except PevoError as error:
        raise PevoError(f"{error.cause} The run's clone is kept in {study.repo.root}.", error.fix) from None
    progress.info(f"Study {study.name} was pushed. pevo pull opens it in any clone.")


def _push_quietly(study: Study) -> None:
    with contextlib.suppress(PevoError, OSError):  # The last push says what is wrong.
        push(study, _ORIGIN, aside=False)
