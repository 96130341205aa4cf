"""The steps of `action.yml`, run as GitHub's runner would, and a stand-in for GitHub's git."""

import base64
import contextlib
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
AUTHORIZATION = "Basic " + base64.b64encode(b"x-access-token:dummy-token").decode()


@contextlib.contextmanager
def serving_git(folder):
    """The repositories of a folder over HTTP, for the job's token only. Yields the server's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Authorization") != AUTHORIZATION:
                self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=git\r\n\r\n")
                return
            path, _, query = self.path.partition("?")
            env = {
                "PATH": os.environ["PATH"],
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "REMOTE_USER": "job",
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                "GIT_PROJECT_ROOT": folder,
                "GIT_HTTP_EXPORT_ALL": "1",
            }
            done = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + done.stdout)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Job:
    """One use of the action in a checkout. Its `RUNNER_TEMP` is `$OUT/runner`."""

    def __init__(self, checkout, event, base="", **inputs):
        action = yaml.safe_load((ROOT / "action.yml").read_text())
        self._values = {"github.token": "dummy-token", "github.event.pull_request.base.sha": base}
        given = {name.replace("_", "-"): str(value) for name, value in inputs.items()}
        for name, declared in action["inputs"].items():
            self._values[f"inputs.{name}"] = given.pop(name, self._filled(declared["default"]))
        assert not given
        self.failed, self.log = False, ""
        self.uploaded = None
        (scratch := Path(os.environ["OUT"], "runner")).mkdir(exist_ok=True)
        files = {f"GITHUB_{name}": scratch / name for name in ("OUTPUT", "STEP_SUMMARY", "PATH", "ENV")}
        for file in files.values():
            file.write_text("")
        env = {"GITHUB_EVENT_NAME": event, "GITHUB_ACTION_PATH": ROOT, "GITHUB_WORKSPACE": checkout}
        for step in action["runs"]["steps"]:
            self._run(step, checkout, {**os.environ, **env, **files, "RUNNER_TEMP": scratch})
        self.summary = files["GITHUB_STEP_SUMMARY"].read_text()
        self.outputs = {name: self._filled(one["value"]) for name, one in action["outputs"].items()}

    def _run(self, step, checkout, env):
        outcome, terms = "skipped", step.get("if", "").split(" && ")
        is_due = (not self.failed or "always()" in terms) and all(map(self._holds, terms))
        if is_due and "uses" in step:
            self.uploaded = self._filled(step["with"]["path"])
        elif is_due:
            env["PATH"] = os.pathsep.join([*env["GITHUB_PATH"].read_text().split(), env["PATH"]])
            env |= {name: self._filled(value) for name, value in step.get("env", {}).items()}
            env["GITHUB_OUTPUT"].write_text("")
            assert "${{" not in step["run"], "a value must reach a script as a variable, never as its text"
            shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(
                shell, cwd=checkout, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
            )
            self.log += f"## {step['name']}\n{done.stdout}{done.stderr}"
            self.failed |= bool(done.returncode)
            outcome = "failure" if done.returncode else "success"
            for name, value in (line.split("=", 1) for line in env["GITHUB_OUTPUT"].read_text().splitlines()):
                self._values[f"steps.{step['id']}.outputs.{name}"] = value
        self._values[f"steps.{step.get('id')}.outcome"] = outcome

    def _holds(self, term):
        if term in ("", "always()"):
            return True
        name, operator, value = re.fullmatch(r"(\S+) ([!=]=) '(.*)'", term).groups()
        return (self._values.get(name, "") == value) == (operator == "==")

    def _filled(self, text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda match: self._values.get(match[1], ""), str(text))
