"""The project on a stand-in for GitHub, and what its maintainers do there."""

import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path

from support.project import git, shell


class Hub:
    def __init__(self, project, monkeypatch):
        self._project, self.remote = project, project.outside / "remote.git"
        self._file = project.outside / "requests.json"
        git("clone", "-q", "--bare", project.root, self.remote, cwd=project.outside)
        project.git("remote", "add", "origin", self.remote)
        script = Path(__file__).with_name("gh.py")
        (gh := project.outside / "gh").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I "{script}" "$@"\n')
        gh.chmod(0o755)
        monkeypatch.setenv("PATH", f"{project.outside}{os.pathsep}{os.environ['PATH']}")

    @property
    def requests(self):
        return json.loads(self._file.read_text()) if self._file.exists() else []

    def open(self):
        return [one["head"] for one in self.requests if one["state"] == "OPEN"]

    def of(self, branch):
        return next(one for one in self.requests if one["head"] == branch)

    def git(self, *args):
        return git(*args, cwd=self.remote).strip()

    def checkout(self, branch="main", depth=("--depth=1",)):
        folder = tempfile.mkdtemp(dir=self._project.outside)
        git("clone", "-q", *depth, "-b", branch, f"file://{self.remote}", ".", cwd=folder)
        return folder

    def commit(self, branch, edit):
        """A person's commit."""
        shell(edit, folder := self.checkout(branch))
        git("add", "-A", cwd=folder)
        git("commit", "-qm", "By a person", cwd=folder)
        git("push", "-q", cwd=folder)
        return self.git("rev-parse", branch)

    def merge(self, branch):
        """With a squash that has the commits' messages, and leaves the branch there."""
        folder = self.checkout(depth=())
        git("merge", "-q", "--squash", f"origin/{branch}", cwd=folder)
        git("commit", "-q", "--no-edit", cwd=folder)
        git("push", "-q", cwd=folder)
        with self.changing(branch) as request:
            request["state"] = "MERGED"

    def close(self, branch):
        """And delete its branch."""
        self.git("branch", "-qD", branch)
        with self.changing(branch) as request:
            request["state"] = "CLOSED"

    def comment(self, branch, login, text, kind="comments", **fields):
        with self.changing(branch) as request:
            request[kind].append({"id": len(request[kind]), "user": {"login": login}, "body": text, **fields})

    def fail_check(self, branch):
        run = {"id": 7, "name": "docs", "conclusion": "failure", "output": {"title": "No docstring"}}
        with self.changing(branch) as request:
            request["checks"][self.git("rev-parse", branch)] = [run]

    @contextlib.contextmanager
    def changing(self, branch):
        requests = self.requests
        yield next(one for one in requests if one["head"] == branch)
        self._file.write_text(json.dumps(requests))
