"""What a Mac does differently, brought about on any system."""

import os
import resource
import shutil
import subprocess
import sys

import psutil

from prefect_evo.process import lineage, meter
from prefect_evo.process.shell import inner_script, shell_argv
from prefect_evo.process.supervisor import supervised


def test_a_process_whose_environment_cannot_be_read_is_passed_over(monkeypatch):
    def refuse(process):
        raise SystemError

    monkeypatch.setattr(psutil.Process, "environ", refuse)
    assert lineage.marked("mark", [os.getppid()]) == []


def test_library_paths_outlast_the_shells_that_remove_them(monkeypatch):
    monkeypatch.setenv("DYLD_LIBRARY_PATH", "/my libs/it's")
    show = f"'{sys.executable}' -S -c 'import os; print(os.environ[\"DYLD_LIBRARY_PATH\"])'"
    argv = shell_argv(f'{show}; unset DYLD_LIBRARY_PATH; sh -c "$INNER"')
    env = {"PATH": os.environ["PATH"], "INNER": inner_script(show)}
    assert subprocess.check_output(argv, env=env, text=True) == "/my libs/it's\n" * 2


def test_the_meter_needs_no_name_that_python_may_lack(tmp_path):
    lacking = "import os, runpy, sys; ask = os.sysconf; os.sysconf = lambda name: ask('NO_' + name)"
    start = f"{lacking}; runpy.run_path({meter.__file__!r}, run_name='__main__')"
    words = ["", f"report={tmp_path}/report", "--", shutil.which("true")]
    subprocess.run([sys.executable, "-c", start, *words], check=True)
    assert "peak_bytes" in (tmp_path / "report").read_text()


def test_a_run_may_open_more_than_256_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        with supervised():
            assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= 1024
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
