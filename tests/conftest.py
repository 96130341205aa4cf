import compileall
import gc
import os
import re
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from support import hosts, tiers
from support.clouds.choice import LIVE, provided
from support.homes import furnish
from support.model import ScriptedModel
from support.project import Project
from support.server import PrefectServer, free_port, one_certificate
from support.wire import HostModel

from prefect_evo.errors import PevoError
from prefect_evo.hooks import secrets
from prefect_evo.process.confine import require_bubblewrap

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Prefect reads its settings on import, so they are set before any test module loads.
_HOME = tempfile.TemporaryDirectory(prefix="pevo-tests-")
_THEIRS = ("PREFECT_", "GIT_", "OPENAI_", "ANTHROPIC_", "PEVO_", "XDG_")
_THEIRS += ("CLAUDE", "CODEX_", "CURSOR_", "HERMES_", "OPENCLAW_", "OPENCODE_", "PI_")
for name in list(os.environ):
    if name.startswith(_THEIRS) or name.lower().endswith("_proxy") or secrets.is_model_key(name):
        del os.environ[name]
os.environ.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
os.environ.setdefault("PYENV_ROOT", str(Path.home() / ".pyenv"))
os.environ |= {
    "HOME": tempfile.mkdtemp(dir=_HOME.name),
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PREFECT_HOME": _HOME.name,
    "PEVO_STATE_DIR": f"{_HOME.name}/state",
    "PEVO_CONFIG_DIR": f"{_HOME.name}/config",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "OPENBLAS_NUM_THREADS": "1",  # Its other threads would spin in each process that imports NumPy.
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{free_port()}",  # It reports even that they are off.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback only.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "dummy-token",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
}
if not LIVE:  # Each HTTP client would take 30 ms to load the roots of trust, and loopback needs none.
    os.environ |= dict.fromkeys(("SSL_CERT_FILE", "AWS_CA_BUNDLE"), one_certificate(Path(_HOME.name)))
_SERVER = PrefectServer(Path(_HOME.name))
os.environ["PREFECT_API_URL"] = _SERVER.url


def pytest_configure(config):
    """Keep bytecode even where the shell forbids it, or each `pevo` process would compile its source."""
    sys.dont_write_bytecode = False
    if not hasattr(config, "workerinput"):
        for folder in ("src", "flows", "tasks", "blocks", "hooks"):
            compileall.compile_dir(config.rootpath / folder, rx=re.compile("/demo/"), quiet=2)


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    """Imported modules are most of the heap, and each full collection would walk them again."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if tiers.is_slow(item):
            item.add_marker(pytest.mark.slow)
    items[:] = tiers.longest_first(items)


def pytest_unconfigure():
    _SERVER.__exit__()
    _HOME.cleanup()


@pytest.fixture(autouse=True)
def own_secrets(monkeypatch):
    """A process masks what it has learnt for as long as it lives. No test may inherit that."""
    monkeypatch.setattr(secrets, "_registered", {})


@pytest.fixture(scope="session")
def server():
    """The real Prefect server. With it, `project` runs flows on the real engine."""
    with _SERVER as running:
        yield running
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogHandler

        APILogHandler().flush()
        EventsWorker.drain_all(timeout=20)


@pytest.fixture
def bare(tmp_path, monkeypatch, capfd, request):
    """A repository, for commands that need no Prefect server."""
    if not request.node.get_closest_marker("prices_time"):
        # Beside other tests, a command's time is so noisy that it would hold about one win in fifty.
        monkeypatch.setattr("prefect_evo.checks.prices._LEAST_SECONDS", 60)
    monkeypatch.setenv("PEVO_CACHE_DIR", str(tmp_path / "the cache"))
    monkeypatch.setenv("PEVO_STATE_DIR", str(tmp_path / "the state"))
    monkeypatch.setenv("PEVO_CONFIG_DIR", str(tmp_path / "the config"))
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # It would turn pytest-benchmark off.
    monkeypatch.setenv("OUT", str(tmp_path))
    monkeypatch.setenv("PEVO_CONFINE_WRITE", str(tmp_path))
    project = Project(tmp_path, capfd)
    monkeypatch.chdir(project.root)
    yield project
    project.end_children()


@pytest.fixture
def offline(bare, monkeypatch):
    """A repository with a study, and no server anywhere."""
    monkeypatch.delenv("PREFECT_API_URL")
    bare.init()
    return bare


@pytest.fixture
def project(bare, request):
    """A repository for any command. Flows in this process run without Prefect's engine, unless the test
    also takes `server`. The server starts if something needs it, such as a block or a spawned `pevo`."""
    from support import no_engine

    with pytest.MonkeyPatch.context() as patch:
        if "server" not in request.fixturenames:
            no_engine.install(patch)
            _SERVER.stand_by()
        yield bare


@pytest.fixture
def bubblewrap():
    try:
        require_bubblewrap()
    except PevoError as error:
        pytest.skip(error.cause)


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel() as scripted:
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-key-for-tests")
        yield scripted


@pytest.fixture
def home(bare, monkeypatch):
    (folder := bare.outside / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def brain(home, monkeypatch):
    """The scripted model behind every real host."""
    with HostModel() as scripted:
        for name, value in furnish(home, scripted.url).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PATH", f"{hosts.BIN}{os.pathsep}{os.environ['PATH']}")
        yield scripted


@pytest.fixture
def cloud(request, project, monkeypatch):
    with provided(project, getattr(request, "param", "ssh"), monkeypatch) as running:
        yield running


@pytest.fixture(scope="module")
def chromium():
    """It ends with its module, since Playwright keeps an event loop running in the tests' thread."""
    from support.browser import launched

    with launched() as browser:
        yield browser


@pytest.fixture
def dashboard(chromium, bare):
    from support.browser import Dashboard

    yield (served := Dashboard(chromium, bare.root))
    served.close()
    assert served.trouble == []
