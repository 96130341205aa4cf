"""The user's own remotes, branches, log and submodules, through GitPython. It is imported on use."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from prefect_evo.errors import PevoError, Unreachable
from prefect_evo.process.lineage import inherited_mark
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.git import Repo
from prefect_evo.repo.token import token_variables
from prefect_evo.text import one_line, tail

if TYPE_CHECKING:
    import git

FETCH_SECONDS = 600
_naming = threading.Lock()


def _open(repo: Repo) -> "git.Repo":
    """Use it in a `with` block, which ends the git processes that GitPython keeps."""
    import git

    opened = git.Repo(repo.root)
    opened.git.update_environment(**inherited_mark())
    return opened


@contextlib.contextmanager
def _explained(action: str, fix: str, kind: type[PevoError] = PevoError) -> Iterator[None]:
    from git import GitCommandError

    try:
        yield
    except GitCommandError as error:
        said = str(error.stderr).strip().removeprefix("stderr: '").removesuffix("'")
        raise kind(f"{action} failed: {tail(said, 600) or f'exit code {error.status}'}", fix) from None


def remotes(repo: Repo) -> list[str]:
    with _open(repo) as opened:
        return [remote.name for remote in opened.remotes]


def followed_commit(repo: Repo, study: str, branch: str) -> str:
    """The commit of a branch. `REMOTE/BRANCH` is fetched into a ref of ours, not one of the user's."""
    name = branch
    if remote := max((one for one in remotes(repo) if branch.startswith(f"{one}/")), key=len, default=None):
        name = f"refs/pevo/{study}/followed"
        _fetch(repo, remote, f"refs/heads/{branch.removeprefix(f'{remote}/')}", name)
    if commit := repo.resolve(f"{name}^{{commit}}"):
        return commit
    fix = "name a local branch, REMOTE/BRANCH or HEAD, in automation.follow or --follow."
    raise PevoError(f"There is no branch {one_line(branch, 100)!r} to follow in {repo.root}.", fix)


def remote_refs(repo: Repo, remote: str, pattern: str) -> list[str]:
    """The names of the refs that match, at a remote, a URL or in a bundle."""
    return _unattended(repo.root, f"Reading {remote}", "ls-remote", "--", remote, pattern).split()[1::2]


def fetched(repo: Repo, remote: str, ref: str, target: str) -> str | None:
    """The commit of a remote's ref, which is fetched into `target`. None if the remote has no such ref."""
    if ref not in remote_refs(repo, remote, ref):
        return None
    _fetch(repo, remote, ref, target)
    return repo.resolve(target)


def push_ref(repo: Repo, remote: str, commit: str, ref: str, *, replacing: str | None = None) -> None:
    """Move a ref of pevo's own forward at a remote. It is no branch, so the user's hooks do not run."""
    plain = ["--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"]
    if replacing:
        plain.append(f"--force-with-lease={ref}:{replacing}")
    _unattended(repo.root, f"Pushing to {remote}", "push", *plain, "--", remote, f"{commit}:{ref}")


def clone(url: str, folder: Path) -> None:
    _unattended(folder, f"Cloning {url}", "clone", "--quiet", "--recurse-submodules", "--", url, ".")


def _fetch(repo: Repo, remote: str, source: str, target: str) -> None:
    quiet = "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules"
    words = "fetch", *quiet, "--no-auto-gc", "--refmap=", "--", remote, f"+{source}:{target}"
    _unattended(repo.root, f"Fetching {source} from {remote}", *words)


def _unattended(folder: Path, action: str, *words: str) -> str:
    """Run git where it reaches a remote and nobody can type a password."""
    import git

    fix = "see that it exists, and that git reaches it from here without asking for a password."
    with supervised(), _explained(action, fix, Unreachable):
        output = git.Git(folder).execute(
            ["git", *words],
            env={"GIT_TERMINAL_PROMPT": "0", **inherited_mark(), **token_variables},
            kill_after_timeout=FETCH_SECONDS,
            start_new_session=True,  # With no terminal, ssh cannot ask for a password either.
        )
    return str(output)


def push(repo: Repo, remote: str, branch: str, *, replacing: str | None = None) -> None:
    """Push a branch, with the user's own hooks and logins. It may replace the commit `replacing` there."""
    lease = [f"--force-with-lease=refs/heads/{branch}:{replacing}"] if replacing else []
    fix = f"mend that, and do it by hand: the branch {branch} is ready."
    with _open(repo) as opened, _explained("git push", fix):
        opened.git.push(*lease, "--", remote, f"refs/heads/{branch}", env=token_variables)


def remote_url(repo: Repo, remote: str) -> str:
    with _open(repo) as opened:
        return str(opened.git.config("--get", f"remote.{remote}.url", with_exceptions=False))


def hooks_folder(repo: Repo) -> Path:
    with _open(repo) as opened:
        return repo.root / str(opened.git.rev_parse("--git-path", "hooks"))


def signed(repo: Repo, base: str, tip: str) -> str:
    """The commits after `base`, made again with a signature if git is set to sign. Returns the last."""
    fix = "mend git's signing, or set commit.gpgSign to false. Nothing was changed."
    with _open(repo) as opened, _explained("Signing a commit", fix):
        if opened.git.config("--type=bool", "commit.gpgSign", with_exceptions=False) != "true":
            return tip
        # GitPython's own commit objects cannot hold the names of a SHA-256 repository.
        for commit in opened.git.rev_list("--reverse", "--first-parent", f"{base}..{tip}").split():
            message = log(repo, "-1", "--format=%B", commit)
            base = opened.git.commit_tree("-S", "-p", base, "-m", message, f"{commit}^{{tree}}")
    return base


def new_branch(repo: Repo, stem: str, commit: str) -> str:
    """Make a branch named `stem`, with a number if that is taken, and return its name."""
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    with _naming, _open(repo) as opened, _explained("git branch", "mend that, or choose another name."):
        taken = set(opened.git.branch("--list", "--format=%(refname:lstrip=2)").splitlines())
        name = next(name for name in names if name not in taken)
        opened.git.branch("--no-track", "--", name, commit)
    return name


def move_branch(repo: Repo, name: str, commit: str) -> None:
    with _open(repo) as opened, _explained("git branch", "switch to another branch first."):
        opened.git.branch("--no-track", "--force", "--", name, commit)


def fast_forward(repo: Repo, branch: str, fix: str) -> None:
    """Merge a branch into the user's checkout, with their own hooks and settings."""
    with _open(repo) as opened, _explained(f"Merging {branch}", fix):
        opened.git.merge("--ff-only", branch)


def log(repo: Repo, *arguments: str) -> str:
    """What `git log` prints. Paths and revisions that it does not know give nothing."""
    with _open(repo) as opened:
        return str(opened.git.log("--no-show-signature", *arguments, with_exceptions=False))


def absent_submodules(repo: Repo, commit: str) -> list[str]:
    """The paths of the commit's submodules that the user has not checked out."""
    with _open(repo) as opened:
        query = "--blob", f"{commit}:.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"
        entries = opened.git.config(*query, with_exceptions=False).split("\0")
    paths = [entry.partition("\n")[2] for entry in entries if entry]
    return [path for path in paths if not (repo.root / path / ".git").exists()]
