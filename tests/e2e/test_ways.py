"""The promises of the defaults hold on each kind of Linux, and for a user who is not root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.project import cost
from support.ways import lacking

from prefect_evo.workspace.isolation import PACKAGE, launcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these are the ways of Linux")
NOBODY = 65534
FILES = ("test_isolation.py", "test_leaks.py", "test_losses.py", "test_budgets.py", "test_inert_text.py")


@pytest.fixture
def as_a_user():
    """Run a command as someone who is not root, on a system that lacks a way."""
    folder, user = Path(tempfile.mkdtemp(prefix="ways-")), os.getuid() or NOBODY
    os.chown(folder, user, -1)
    path = [place for place in os.environ["PATH"].split(os.pathsep) if not place.startswith("/root/")]
    env = os.environ | dict.fromkeys(("HOME", "TMPDIR"), str(folder)) | {"PATH": os.pathsep.join(path)}

    def run(lacks, *command):
        argv = [*lacking(lacks, user=user), *map(str, command)]
        return subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True)

    yield run
    shutil.rmtree(folder)


@pytest.mark.slow
@pytest.mark.parametrize(("way", "lacks"), [("mounts", "landlock"), ("landlock", "mounts")])
def test_each_way_prevents_each_loss_and_leak(as_a_user, way, lacks):
    tried = as_a_user(lacks, *launcher(sys.executable, PACKAGE.parent), "try=trial", "--")
    if tried.returncode and not os.environ.get("REQUIRE_HOSTS"):
        pytest.skip(tried.stderr)
    assert tried.stdout.split()[:1] == [way], tried.stderr
    files = [Path(__file__).with_name(name) for name in FILES]
    options = ("-m", "safety", "-n", 0, "-q", "-p", "no:cacheprovider")
    done = as_a_user(lacks, sys.executable, "-m", "pytest", *options, *files)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]


def test_with_no_way_nothing_is_edited_until_the_user_says_so(offline):
    def pevo(*words):
        argv = [*lacking("mounts", "landlock"), sys.executable, "-m", "prefect_evo", *words]
        return subprocess.run(argv, capture_output=True, text=True)

    refused = pevo("optimize", "--agent", offline.agent(cost(90)))
    assert refused.returncode == 1 and "Traceback" not in refused.stderr
    assert "cannot isolate" in refused.stderr and "pevo config set confine false" in refused.stderr
    assert offline.lines("calls") == offline.lines("runs") == []
    offline.ok("config", "set", "confine", "false")
    assert pevo("check").returncode == 0
