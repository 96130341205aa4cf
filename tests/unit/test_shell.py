"""Commands run as in bash, and a failure inside a pipeline is a failure."""

import shutil
import subprocess
import sys

import pytest

from prefect_evo.process.shell import shell_script

PYTHON = f"'{sys.executable}' -S -c"
SHELLS = [shell for shell in ("bash", "dash") if shutil.which(shell)]


def run(shell, command, folder):
    done = subprocess.run(
        [shell, "-c", shell_script(command)],
        cwd=folder,
        input="in\n",
        capture_output=True,
        text=True,
        timeout=60,
    )
    return done.returncode, done.stdout


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("command", "code", "output"),
    [
        ("echo 1 | cat", 0, "1\n"),
        ("cat | tr i o", 0, "on\n"),
        ("sh -c 'echo 1; exit 3' | tee log | tail -1", 3, "1\n"),
        ("sh -c 'echo 1; exit 3' 2>&1 | head -1", 3, "1\n"),
        ("echo 1 | sh -c 'exit 4' | cat", 4, ""),
        ("false | cat && echo on", 1, ""),
        ("false | cat || echo mended", 0, "mended\n"),
        ("false || echo a | cat; true && echo b |\n  cat", 0, "a\nb\n"),
        ("set -e\nfalse | cat\necho on", 1, ""),
        ("cd / && echo $PWD | cat && pwd", 0, "/\n/\n"),
        ("yes 7 | head -1", 0, "7\n"),
        ("yes 7 | head -2 | tail -1 && exit 5", 5, "7\n"),
        ("seq 500000 | grep -q 3", 0, ""),
        (f"{PYTHON} 'while True: print(7)' 2>&1 | head -1", 0, "7\n"),
        (
            f"{PYTHON} 'import os; print(7, flush=True); print(8); os._exit(2)' | head -1",
            2,
            "7\n",
        ),
        ("""echo 'a | b' "c | d" e\\|f | cat""", 0, "a | b c | d e|f\n"),
        ('echo "$(echo "a|b" | cat)" | cat', 0, "a|b\n"),
        ('echo $(echo ")|" "(") | cat', 0, ")| (\n"),
        ("echo $(yes | head -1) | cat", 0, "y\n"),
        ("for n in 1; do yes $n | head -1; done", 0, "1\n"),
        ("! echo a | grep -q b", 0, ""),
        ("cat <<E | cat\na | b\nE", 0, "a | b\n"),
        ("echo 1 | cat # a | comment", 0, "1\n"),
        ("echo 1 | cat > f; cat < f", 0, "1\n"),
    ],
)
def test_a_pipeline(shell, command, code, output, tmp_path):
    assert run(shell, command, tmp_path) == (code, output)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("false &> /dev/null", 1),
        ("true &> /dev/null | cat", 0),
        ("if [[ a == a ]]; then exit 2; fi", 2),
        ("(( 1 > 2 ))", 1),
    ],
)
def test_bash_syntax_works_in_bash_and_is_refused_without_it(command, code, tmp_path):
    assert [run(shell, command, tmp_path)[0] for shell in SHELLS] == [code, 126][: len(SHELLS)]


@pytest.mark.parametrize(
    "command", ["if true; then false | cat; fi", "x=$(false | cat)", "(false | tee log)"]
)
def test_a_pipeline_inside_other_syntax_fails_too_in_bash(command, tmp_path):
    assert run("bash", command, tmp_path)[0] == 1
