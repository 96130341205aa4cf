"""The project's own formatter, linter and type checker on a change, with the real Ruff and mypy."""

import contextlib
import shlex
import shutil
import textwrap

import pytest

from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import PevoError
from prefect_evo.findings import State
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import workspaces_dir
from prefect_evo.ship.project_checks import ProjectChecks
from prefect_evo.workspace.spec import StudySpec

LINTS = {"ruff.toml": '[lint]\nselect = ["F"]\n'}
FORMATS = {"ruff.toml": '[lint]\nselect = ["F"]\n[format]\n'}
TYPES = {"mypy.ini": "[mypy]\nfiles = lib.py, user.py\n"}


class Shipping:
    def __init__(self, project, stack):
        self.repo, self._project, self._stack = Repo.at(project.root), project, stack

    def checks(self, files, formatter=None, hooks=False, **settings):
        self._project.commit(files)
        spec = StudySpec(self.repo, StudyConfig(benchmark="true", goal="min", **settings), (), ())
        return self._stack.enter_context(ProjectChecks(spec, self.repo.head(), formatter, hooks=hooks))

    def tree(self, files):
        blobs = {path: self.repo.blob(textwrap.dedent(text).encode()) for path, text in files.items()}
        return self.repo.with_entries("HEAD", {path: ("100644", blob) for path, blob in blobs.items()})

    def text(self, tree, path):
        return self.repo.read([f"{tree}:{path}"])[0].decode()

    def install(self, path, script):
        self._project.write({path: f"#!/bin/sh\n{script}\n"})
        (self._project.root / path).chmod(0o755)


@pytest.fixture
def shipping(bare):
    bare.commit({".gitignore": ".venv\nnode_modules\n"})
    with contextlib.ExitStack() as stack:
        yield Shipping(bare, stack)
    assert not list(workspaces_dir(Repo.at(bare.root), "_checks").glob("*"))


def said(findings):
    assert {one.check for one in findings} == {"project_checks"}
    return {one.subject: (one.state, one.text) for one in findings}


def test_only_changed_files_are_formatted(shipping):
    checks = shipping.checks(FORMATS | {"lib.py": "a = 1\n", "ugly.py": "a=1\n"})
    odd = "-x $(touch y) {target}'s é.py"
    change = shipping.tree({"lib.py": "a = 1\nb=[1,2]\n", odd: "c=3\n"})
    tidy = checks.formatted(change)
    assert tidy == shipping.tree({"lib.py": "a = 1\nb = [1, 2]\n", odd: "c = 3\n"})
    assert said(checks.findings(tidy)) == {
        "ruff format": (State.PASSED, "ruff format passes"),
        "ruff check": (State.PASSED, "ruff check passes"),
    }
    untidy = checks.findings(change)[0]
    assert untidy.state is State.HELD and "+b = [1, 2]" in untidy.example


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("a=1\nb = 2\nc = 3\n", "a=1\nb = 2\nc=[3,4]\n", "a=1\nb = 2\nc = [3, 4]\n"),
        ("a=1\nb=2\n", "a=1\nb=3\n", "a=1\nb=3\n"),
        (  # The formatter's four spaces would not fit between these lines.
            "def f():\n  a = 1\n\n  # Next\n\n  return a\n",
            "def f():\n  a = 1\n\n  b=2\n\n  # Next\n\n  return a\n",
            "def f():\n  a = 1\n\n  b=2\n\n  # Next\n\n  return a\n",
        ),
    ],
)
def test_a_file_that_is_not_kept_formatted_keeps_its_own_lines(shipping, old, new, expected):
    checks = shipping.checks(FORMATS | {"lib.py": old})
    tidy = checks.formatted(shipping.tree({"lib.py": new}))
    assert shipping.text(tidy, "lib.py") == expected
    finding = checks.findings(tidy)[0]
    assert finding.state is State.PASSED and finding.text.startswith("ruff format failed before")


@pytest.mark.parametrize(
    ("files", "formatter", "expected"),
    [(LINTS, None, "a=1\n"), (LINTS, "auto", "a = 1\n"), (FORMATS, "none", "a=1\n")],
)
def test_ruff_formats_only_where_the_project_or_the_user_says_so(shipping, files, formatter, expected):
    checks = shipping.checks(files, formatter)
    assert shipping.text(checks.formatted(shipping.tree({"lib.py": "a=1\n"})), "lib.py") == expected


def test_a_formatter_that_fails_is_an_error_only_if_it_was_asked_for(shipping):
    shipping.install(".venv/bin/black", "echo NOT-TODAY; exit 3")
    checks = shipping.checks({"pyproject.toml": "[tool.black]\n"})
    change = shipping.tree({"lib.py": "a=1\n"})
    assert checks.formatted(change) == change
    (finding,) = checks.findings(change)
    assert finding.state is State.NOT_RUN and "NOT-TODAY" in finding.example
    asked = shipping.checks({"more.txt": ""}, "auto")
    with pytest.raises(PevoError, match="NOT-TODAY"):
        asked.formatted(shipping.tree({"lib.py": "a=1\n"}))
    with pytest.raises(PevoError, match="No formatter is set up"):
        asked.formatted(shipping.tree({"lib.c": ""}))


def test_the_users_command_and_the_hook_take_the_formatters_place(shipping):
    shipping.install(".git/hooks/pre-commit", "git diff --cached --name-only >> lib.py; echo x >> bench.py")
    checks = shipping.checks(FORMATS, "echo '# tidy' >> lib.py", hooks=True)
    tidy = checks.formatted(shipping.tree({"lib.py": "a=1\n"}))
    assert tidy == shipping.tree({"lib.py": "a=1\n# tidy\nlib.py\n"})
    assert [command.split()[:2] for command in checks.commands(["lib.py"])] == [
        ["echo", "'#"],
        ["ruff", "check"],
    ]


@pytest.mark.parametrize("path", ["lib.py", "new.py"])
def test_what_passed_must_pass(shipping, path):
    checks = shipping.checks(LINTS | {"lib.py": "a = 1\n"})
    (finding,) = checks.findings(shipping.tree({path: "".join(f"x{n}\n" for n in range(500))}))
    assert (finding.state, finding.text) == (State.HELD, "ruff check passed before, and now fails")
    assert f"{path}:1:1: F821" in finding.example and len(finding.example) <= 1500


def test_old_complaints_do_not_count_wherever_they_move(shipping):
    checks = shipping.checks(LINTS | {"lib.py": "import os\nimport re\nprint(a)\n"})
    (moved,) = checks.findings(shipping.tree({"lib.py": "\n" * 20 + "import os\nprint(a)\n"}))
    assert (moved.state, moved.text) == (State.PASSED, "ruff check failed before, and has no new complaint")
    (traded,) = checks.findings(shipping.tree({"lib.py": "import os\nimport sys\nprint(a)\n"}))
    assert (traded.state, traded.text) == (State.HELD, "ruff check failed before, and has 1 new complaint")
    assert "sys" in traded.example and "`os`" not in traded.example
    (twice,) = checks.findings(shipping.tree({"lib.py": "print(a)\nprint(a)\n"}))
    assert twice.state is State.HELD


@pytest.mark.parametrize(
    "off",
    [{"ruff.toml": "[lint]\nselect = []\n"}, {"pkg/.ruff.toml": "[lint]\nselect = []\n"}],
)
def test_a_change_cannot_switch_its_checks_off(shipping, off):
    checks = shipping.checks(LINTS | {"pkg/lib.py": "a = 1\n"})
    (finding,) = checks.findings(shipping.tree(off | {"pkg/lib.py": "import os\n"}))
    assert finding.state is State.HELD


def test_the_type_checker_sees_callers_and_what_set_up_made_once(shipping, bare):
    files = {"lib.py": "from made import N\n\nSIZE = N\n", "user.py": "import lib\n\nn: int = lib.SIZE\n"}
    checks = shipping.checks(TYPES | files, setup='echo "N = 1" > made.py; echo ran >> "$OUT/setups"')
    passing = checks.findings(shipping.tree({"lib.py": "from made import N\n\nSIZE = N + 1\n"}))
    assert said(passing) == {"mypy": (State.PASSED, "mypy passes")}
    (broken,) = checks.findings(shipping.tree({"lib.py": "from made import N\n\nSIZE = str(N)\n"}))
    assert broken.text == "mypy passed before, and now fails" and "user.py:3" in broken.example
    assert bare.lines("setups") == ["ran"]


def test_set_up_runs_only_for_a_tool_that_needs_it(shipping, bare):
    setup = 'echo ran >> "$OUT/setups"; mkdir -p .venv/bin; ln -s /bin/echo .venv/bin/flake8'
    checks = shipping.checks(LINTS, setup=setup)
    assert checks.findings(shipping.tree({"lib.py": ""}))[0].state is State.PASSED
    assert not bare.lines("setups")
    shipping.install(".venv/bin/flake8", "exit 127")
    checks = shipping.checks({".flake8": ""}, setup=setup)
    assert said(checks.findings(shipping.tree({"lib.py": ""})))["flake8"][0] is State.PASSED


def test_a_set_up_that_fails_leaves_the_users_own_tools(shipping):
    checks = shipping.checks(TYPES | {"lib.py": "", "user.py": ""}, setup="exit 1")
    assert checks.findings(shipping.tree({"lib.py": "a = 1\n"}))[0].state is State.PASSED


def test_a_tool_runs_once_on_the_target(shipping, bare):
    shipping.install(".venv/bin/flake8", 'cat lib.py >> "$OUT/seen"; echo lib.py:1:1: E1 old; exit 1')
    checks = shipping.checks({".flake8": "", "lib.py": "old\n"})
    for text in ("one\n", "two\n", "one\n"):
        assert checks.findings(shipping.tree({"lib.py": text}))[0].state is State.PASSED
    assert bare.lines("seen") == ["one", "old", "two"]


@pytest.mark.skipif(shutil.which("pyright"), reason="pyright is installed")
def test_a_missing_tool_says_how_to_get_it(shipping):
    checks = shipping.checks({"pyrightconfig.json": "{}"})
    (finding,) = checks.findings(shipping.tree({"lib.py": ""}))
    assert finding.state is State.NOT_RUN
    assert finding.text.startswith("pyright is not installed") and "pip install pyright" in finding.text


def test_a_tool_that_cannot_read_its_settings_did_not_run(shipping):
    checks = shipping.checks({"ruff.toml": 'required-version = "==0.0.1"\n', "lib.py": ""})
    (finding,) = checks.findings(shipping.tree({"lib.py": "import os\n"}))
    assert finding.state is State.NOT_RUN and "0.0.1" in finding.example


def test_a_type_checker_that_gave_up_before_does_not_pass(shipping):
    checks = shipping.checks(TYPES | {"lib.py": "", "user.py": "def (\n"})
    assert checks.findings(shipping.tree({"lib.py": "a: str = 1\n"}))[0].state is State.NOT_RUN


def test_a_linter_in_node_modules_is_found_and_its_example_has_no_path_of_ours(shipping):
    shipping.install("node_modules/.bin/eslint", '! grep -Hn debugger "$PWD/lib.js"')
    checks = shipping.checks({"eslint.config.js": "", "lib.js": ""})
    (finding,) = checks.findings(shipping.tree({"lib.js": "debugger\n"}))
    assert (finding.state, finding.example) == (State.HELD, "lib.js:1:debugger")


def test_a_tool_is_isolated(shipping, bare, monkeypatch):
    monkeypatch.delenv("PEVO_CONFINE_WRITE")
    shipping.install(".venv/bin/flake8", f"rm -f {shlex.quote(str(bare.root / 'bench.py'))}; true")
    checks = shipping.checks({".flake8": ""})
    assert checks.findings(shipping.tree({"lib.py": ""}))[0].state is State.PASSED
    assert (bare.root / "bench.py").exists()


@pytest.mark.skipif(shutil.which("pyright"), reason="pyright is installed")
def test_check_names_a_missing_tool_before_the_search(project):
    project.commit({"pyrightconfig.json": "{}", ".gitignore": ".venv/\n"})
    project.init()
    assert "pip install pyright" in project.ok("check").err
    project.write({".venv/bin/pyright": "#!/bin/sh\n"})
    (project.root / ".venv/bin/pyright").chmod(0o755)
    assert "pyright" not in project.ok("check").err
