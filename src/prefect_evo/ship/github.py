"""Pull requests, their reviews and their checks, through GitHub's `gh`."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from prefect_evo.errors import PevoError
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo
from prefect_evo.repo.token import token_variables
from prefect_evo.text import tail

_HOSTED = re.compile(
    r"(\w+://)?([^@/]+@)?(?P<host>\w[\w.-]*)(:\d+)?[:/](?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(\.git)?/?"
)
"""A remote's address at a service such as GitHub."""
_OWNER_FIELDS = "url,isCrossRepository,headRepositoryOwner"


@dataclass(frozen=True)
class Pull:
    url: str
    branch: str
    base: str
    state: str
    """`OPEN`, `CLOSED` or `MERGED`."""
    created_at: str


class GitHub:
    """The pull requests from one remote into the branch that `onto` names."""

    def __init__(self, repo: Repo, remote: str, onto: str) -> None:
        target = repo.text("rev-parse", "--symbolic-full-name", onto, check=False)
        remotes = user_repo.remotes(repo)
        named = next((one for one in remotes if target.startswith(f"refs/remotes/{one}/")), None)
        base = target.removeprefix("refs/heads/").removeprefix(f"refs/remotes/{named}/")
        self.base = base if base != target else None
        """The target's name there. None if `onto` is no branch, which leaves it to the project's default."""
        receiver = named or ("upstream" if "upstream" in remotes else remote)
        fork = _HOSTED.fullmatch(user_repo.remote_url(repo, remote))
        upstream = _HOSTED.fullmatch(user_repo.remote_url(repo, receiver))
        self._repo, self._owner, self._where = repo, fork and fork["owner"], []
        if fork and upstream and fork["owner"] != upstream["owner"]:
            self._where.append("--repo={host}/{owner}/{name}".format_map(upstream.groupdict()))

    @property
    def is_from_fork(self) -> bool:
        return bool(self._where)

    def pulls(self, prefix: str) -> list[Pull]:
        """Those whose branch starts like this, in any state."""
        fields = f"--json={_OWNER_FIELDS},headRefName,baseRefName,state,createdAt"
        found = self._ours("--state=all", f"--search=head:{prefix}", "--limit=1000", fields)
        return [
            Pull(one["url"], one["headRefName"], one["baseRefName"], one["state"], one["createdAt"])
            for one in found
        ]

    def open_request(self, branch: str) -> str | None:
        """The address of the branch's open pull request."""
        found = self._ours(f"--head={branch}", "--state=open", f"--json={_OWNER_FIELDS}")
        return str(found[0]["url"]) if found else None

    def create(self, branch: str, title: str, text: Path, *, base: str | None, draft: bool) -> str:
        flags = [f"--head={self._owner}:{branch}" if self._owner else f"--head={branch}"]
        if base := base or self.base:
            flags.append(f"--base={base}")
        if draft:
            flags.append("--draft")
        created = self._gh("pr", "create", *flags, *self._where, f"--title={title}", f"--body-file={text}")
        return created.rpartition("\n")[2]

    def rewrite(self, url: str, title: str, text: Path, *, draft: bool) -> None:
        # The `gh pr edit` of Ubuntu 24.04 asks for a field that GitHub has retired.
        self._api(url, "pulls/{number}", "-X", "PATCH", "-f", f"title={title}", "-F", f"body=@{text}")
        if draft:
            self._gh("pr", "ready", "--undo", url)

    def retarget(self, url: str, base: str) -> None:
        self._api(url, "pulls/{number}", "-X", "PATCH", "-f", f"base={base}")

    def comment(self, url: str, text: str) -> None:
        self._api(url, "issues/{number}/comments", "-X", "POST", "-f", f"body={text}")

    def listed(self, url: str, path: str, key: str = "") -> list[dict[str, Any]]:
        """Every page of a list. `path` is below the repository of the pull request, which is `{number}`."""
        items: list[dict[str, Any]] = []
        for page in range(1, 100):
            found = json.loads(self._api(url, f"{path}?per_page=100&page={page}"))
            found = found[key] if key else found
            items += found
            if len(found) < 100:
                break
        return items

    def may_write(self, url: str, login: str) -> bool:
        """Being a member or a collaborator does not tell, since either may have the right to read only."""
        if not re.fullmatch(r"[\w-]+", login):
            return False
        try:
            found = json.loads(self._api(url, f"collaborators/{login}/permission"))
        except PevoError:
            return False
        return found["permission"] in ("admin", "write")

    def job_log(self, url: str, job: int) -> str:
        """Empty if the check is no job of GitHub Actions, or the token may not read those."""
        try:
            return self._api(url, f"actions/jobs/{job}/logs")
        except PevoError:
            return ""

    def _ours(self, *flags: str) -> list[dict[str, Any]]:
        """A stranger's fork may have a branch of the same name."""
        ours = []
        for one in json.loads(self._gh("pr", "list", *flags, *self._where)):
            owner = (one["headRepositoryOwner"] or {}).get("login") if one["isCrossRepository"] else None
            if not one["isCrossRepository"] or (owner and owner == self._owner):
                ours.append(one)
        return ours

    def _api(self, url: str, path: str, *flags: str) -> str:
        address = urlsplit(url)
        project, _, number = address.path.rpartition("/pull/")
        endpoint = f"repos{project}/{path.format(number=number)}"
        return self._gh("api", endpoint, f"--hostname={address.hostname}", *flags)

    def _gh(self, *words: str) -> str:
        done = subprocess.run(
            ["gh", *words],
            cwd=self._repo.root,
            env={**os.environ, **token_variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            raise PevoError(
                f"gh {words[0]} failed: {tail(done.stderr.decode(errors='replace'), 600)}",
                "mend that, and run the command again. A branch that it made is still there.",
            )
        return done.stdout.decode(errors="replace").strip()
