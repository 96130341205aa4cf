"""The test and benchmark commands that a repository's files suggest. None is run."""

import re
import shlex
from typing import NamedTuple

from prefect_evo.core.git import Repo

_RUNNERS = {"py": "python", "js": "node", "mjs": "node", "sh": "sh", "rb": "ruby"}
_BENCHMARK = re.compile(r"(?:(?:bench\w*|evals?)/[a-z]\w*|(?:scripts/)?(?:bench|eval)\w*)\.(\w+)", re.I)
_BY_FILE = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "pom.xml": "mvn -q test",
    "gradlew": "./gradlew test",
    ".rspec": "bundle exec rspec",
}


class Recognised(NamedTuple):
    tests: list[str]
    benchmarks: list[str]


def recognise(repo: Repo) -> Recognised:
    files = repo.files(repo.head())
    make, package = (
        text.decode(errors="replace") for text in repo.read(["HEAD:Makefile", "HEAD:package.json"])
    )
    tests = [command for name, command in _BY_FILE.items() if name in files]
    if any(re.search(r"(^|/)(test_\w*|\w*_test)\.py$", path) for path in files):
        tests.append("python -m pytest -q")
    if re.search(r'"test"\s*:', package) and "no test specified" not in package:
        tests.append("npm test")
    tests += [f"make {name}" for name in re.findall(r"^(test|check) *:(?!=)", make, re.M)]
    benchmarks = [
        f"{_RUNNERS[match[1]]} {shlex.quote(path)}"
        for path in files
        if (match := _BENCHMARK.fullmatch(path)) and match[1] in _RUNNERS and "conftest" not in path
    ]
    benchmarks += [
        f"npm run --silent {name}" for name in re.findall(r'"(bench(?:mark)?)"\s*:\s*"[^\d^~]', package)
    ]
    benchmarks += [f"make -s {name}" for name in re.findall(r"^(bench(?:mark)?) *:(?!=)", make, re.M)]
    if "Cargo.toml" in files and any(path.startswith("benches/") for path in files):
        benchmarks.append("cargo bench")
    if "go.mod" in files and repo.git(
        "grep", "-l", "^func Benchmark", "HEAD", "--", "*_test.go", check=False
    ):
        benchmarks.append("go test -run '^$' -bench . ./...")
    return Recognised(tests, benchmarks)
