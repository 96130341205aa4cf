"""The steps of `action.yml`, run as GitHub's runner would, and a stand-in for `gh`."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
GH = f"""#!{sys.executable}
import json, os, pathlib, sys
file = pathlib.Path(os.environ["OUT"], "requests.json")
requests = json.loads(file.read_text()) if file.exists() else []
assert os.environ["GH_TOKEN"] and sys.argv[1] == "pr"
flags = dict(word[2:].split("=", 1) for word in sys.argv if word.startswith("--"))
body = "body-file" in flags and pathlib.Path(flags["body-file"]).read_text()
ours = [one for one in requests if one["head"] == flags.get("head") and one["open"]]
if sys.argv[2] == "list":
    print(json.dumps([{{key: one[key] for key in flags["json"].split(",")}} for one in ours]))
elif sys.argv[2] == "edit":
    next(one for one in requests if one["url"] == sys.argv[3])["body"] = body
else:
    assert sys.argv[2] == "create" and not ours, "a pull request for this branch already exists"
    print(url := f"http://127.0.0.1/pull/{{len(requests) + 1}}")
    owner = dict(isCrossRepository=False, headRepositoryOwner=dict(login="me"))
    requests.append(dict(flags, url=url, body=body, open=True, **owner))
file.write_text(json.dumps(requests))
"""


class Job:
    """One use of the action in a checkout."""

    def __init__(self, checkout, event, base="", **inputs):
        action = yaml.safe_load((ROOT / "action.yml").read_text())
        self._values = {"github.token": "dummy-token", "github.event.pull_request.base.sha": base}
        given = {name.replace("_", "-"): str(value) for name, value in inputs.items()}
        for name, declared in action["inputs"].items():
            self._values[f"inputs.{name}"] = given.pop(name, self._filled(declared["default"]))
        assert not given
        self.failed, self.log = False, ""
        with tempfile.TemporaryDirectory() as scratch:
            files = {f"GITHUB_{name}": Path(scratch, name) for name in ("OUTPUT", "STEP_SUMMARY", "PATH")}
            for file in files.values():
                file.touch()
            env = {"GITHUB_EVENT_NAME": event, "GITHUB_ACTION_PATH": ROOT, "RUNNER_TEMP": scratch, **files}
            for step in action["runs"]["steps"]:
                self._run(step, checkout, {**os.environ, **env})
            self.summary = files["GITHUB_STEP_SUMMARY"].read_text()
        self.outputs = {name: self._filled(one["value"]) for name, one in action["outputs"].items()}

    def _run(self, step, checkout, env):
        outcome, terms = "skipped", step.get("if", "").split(" && ")
        if (not self.failed or "always()" in terms) and all(map(self._holds, terms)):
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
