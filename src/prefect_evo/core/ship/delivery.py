"""The branch or the patch and, on request, the push and the pull request."""

import subprocess
from pathlib import Path

from prefect_evo.core.errors import PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.ship.request import Request, branch_taken
from prefect_evo.core.text import ending, one_line


def deliver(repo: Repo, request: Request, name: str, onto: str, commit: str) -> dict[str, str | None]:
    """`name` is for the branch, unless the request has one. One that holds the same files is reused."""
    if request.patch:
        Path(request.patch).write_bytes(repo.git("format-patch", "--stdout", "--binary", f"{onto}..{commit}"))
        return {"branch": None, "patch": request.patch, "commit": commit}
    name = request.branch or name
    tip = repo.resolve(f"refs/heads/{name}")
    if tip and repo.tree_of(tip) == repo.tree_of(commit) and repo.is_ancestor(onto, tip):
        return {"branch": name, "patch": None, "commit": tip}
    if tip and request.branch:
        raise branch_taken(name)
    return {"branch": repo.new_branch(name, commit), "patch": None, "commit": commit}


def publish(repo: Repo, request: Request, branch: str, title: str, text: Path) -> str | None:
    """Returns the pull request's address, if one was asked for."""
    if not request.remote:
        return None
    _as_user(repo, branch, "git", "push", "--", request.remote, f"refs/heads/{branch}")
    if not request.pull_request:
        return None
    target = repo.text("rev-parse", "--symbolic-full-name", request.onto, check=False)
    base = target.removeprefix("refs/heads/").removeprefix(f"refs/remotes/{request.remote}/")
    flags = [f"--head={branch}", f"--title={one_line(title, 200)}", f"--body-file={text}"]
    said = _as_user(
        repo, branch, "gh", "pr", "create", *flags, *([f"--base={base}"] if base != target else [])
    )
    return said.rpartition("\n")[2]


def _as_user(repo: Repo, branch: str, *argv: str) -> str:
    """With their own hooks and logins."""
    done = subprocess.run(argv, cwd=repo.root, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise PevoError(
            f"{argv[0]} {argv[1]} failed: {ending(done.stderr.decode(errors='replace'), 600)}",
            f"mend that, and do it by hand: the branch {branch} is ready.",
        )
    return done.stdout.decode(errors="replace").strip()
