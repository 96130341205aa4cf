"""What a newcomer meets: the help, completion, a start with no flags, and each next step."""

import os
import subprocess
import sys
from importlib.metadata import version

import pexpect
import pytest
from support import hosts
from support.wire import Shell

from prefect_evo.cli import build_parser

BENCHMARK = "import solution\n\n\ndef test_double(benchmark):\n    benchmark(solution.double, 2)\n"


def pevo(*words):
    return subprocess.run(["pevo", *words], capture_output=True, text=True)


def test_pevo_help_lists_each_command_once_and_explains_one():
    listed = [line.split()[0] for line in pevo("help").stdout.splitlines() if line.startswith("  ")]
    assert sorted(listed) == sorted(build_parser().commands)
    assert "--max-dollars" in pevo("help", "optimize").stdout
    assert pevo("help", "gate", "add").stdout.startswith("usage: pevo gate add")
    mistyped = pevo("help", "optimise")
    assert mistyped.returncode == 2 and "did you mean pevo optimize?" in mistyped.stderr


def test_the_help_fits_on_one_screen_and_leads_to_the_rest():
    screen = pevo("--help").stdout
    assert len(screen.splitlines()) <= 24 and max(map(len, screen.splitlines())) <= 80
    assert "pevo help lists all commands" in screen
    first = screen.split("\n\n")[2].splitlines()
    assert [line.split()[0] for line in first[1:]] == ["demo", "init", "optimize", "dashboard", "ship"]
    assert pevo("--version").stdout == f"pevo {version('prefect-evo')}\n"
    assert "did you mean pevo optimize?" in pevo("optimise").stderr and "Start here" in pevo().stderr


@pytest.mark.parametrize(("typed", "offered"), [("opt", "optimize"), ("ship --tr", "--trim")])
def test_bash_completes_commands_and_flags(typed, offered):
    script = f"""eval "$(pevo completion bash)"
        COMP_WORDS=(pevo {typed}); COMP_CWORD={len(typed.split())}
        $(complete -p pevo | sed 's/.*-F //; s/ .*//'); echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == [offered]


def test_commands_name_the_next_one_on_stderr(offline):
    assert offline.ok("status").err.startswith("Next: pevo optimize")
    offline.verdict(offline.new("sed -i s/100/90/ solution.py")["id"])
    done = offline.ok("diff")
    assert "pevo ship" in done.err and "Next" not in done.out and not offline.ok("diff", "--json").err


@pytest.fixture
def installed(bare, monkeypatch):
    (claude := bare.outside / "bin/claude").parent.mkdir()
    claude.touch(0o755)
    monkeypatch.setenv("PATH", f"{claude.parent}{os.pathsep}{os.environ['PATH']}")
    return bare


def test_init_finds_the_agent_says_what_it_may_cost_and_asks_once(installed):
    installed.commit({"tests/test_speed.py": BENCHMARK})
    terminal = pexpect.spawn(sys.executable, ["-m", "prefect_evo", "init"], encoding="utf-8", timeout=60)
    terminal.expect(r"\[y/N\]")
    assert "30 experiments with claude-code" in terminal.before and "$10" in terminal.before
    terminal.sendline("y")
    assert terminal.read().strip().endswith("Next: pevo optimize")
    assert installed.json("config")["search.agent"] == "claude-code"


def test_a_no_at_the_terminal_runs_nothing(installed):
    installed.init()
    terminal = pexpect.spawn(sys.executable, ["-m", "prefect_evo", "optimize"], encoding="utf-8", timeout=60)
    terminal.expect(r"\[y/N\]")
    terminal.sendline("")
    assert "Nothing was run" in terminal.read() and not installed.json("status")["run"]


def test_without_a_terminal_optimize_takes_the_installed_agent_and_says_so(project, brain):
    hosts.require("claude-code")
    project.init()
    project.ok("config", "set", "search.agent_shell", "true")
    brain.play(Shell("sed -i s/100/60/ solution.py"), "Idea: lower it")
    done = project.ok("optimize", "--experiments", 1)
    assert (
        "with claude-code" in done.err and "$10" in done.err and project.json("status")["best"]["score"] == 60
    )
