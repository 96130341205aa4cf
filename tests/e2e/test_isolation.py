"""What an edit's code can and cannot do under default settings."""

import os
import shlex
import subprocess
import sys
import zipfile

import pytest
from support import hosts
from support.project import append, cost
from support.wire import Shell

from prefect_evo.isolation.policy import Policy
from prefect_evo.isolation.seatbelt import profile_of
from prefect_evo.repo.project import cache_dir
from prefect_evo.workspace.isolation import Stray, describe, way_here

WIN = cost(90)
SECRET = "dummy-secret-1234567890"
watched = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows the writes that were refused")


@pytest.fixture
def user(project, home, monkeypatch):
    """A project whose commands may write nowhere else, and a home with something to lose."""
    monkeypatch.delenv("PEVO_CONFINE_WRITE")
    project.commit({"bench.py": "import solution\nprint(solution.COST)\n"})
    put(home, {"datasets/only-copy.csv": "precious"})
    return project


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run_in_workspace(project, script):
    """The exit code and the output of `pevo exec`."""
    here = os.getcwd()  # noqa: PTH109
    os.chdir(project.new("true")["workspace"])
    try:
        result = project.run("exec", script)
    finally:
        os.chdir(here)
    return result.code, result.out + result.err


@pytest.mark.safety
@pytest.mark.parametrize("confine", ["auto", "true"])
def test_an_edits_clean_up_deletes_nothing_and_is_rejected(user, home, request, confine):
    if confine == "true":
        request.getfixturevalue("bubblewrap")
    user.init(*["--confine"] * (confine == "true"))
    clean_up = append(
        'import os, shutil\nshutil.rmtree(os.environ["HOME"] + "/datasets/", ignore_errors=True)'
    )
    verdict = user.verdict(user.new(f"{WIN}; {clean_up}")["id"])
    assert (home / "datasets/only-copy.csv").read_text() == "precious"
    if sys.platform == "linux":
        assert verdict["status"] == "rejected" and "~/datasets/only-copy.csv" in verdict["reason"]


@pytest.mark.safety
def test_no_write_reaches_linked_data_of_any_size_or_behind_a_link(user):
    put(user.root, {"data/labels.csv": "precious", "local/small.csv": "1"})
    put(user.outside, {"disk/raw.csv": "precious"})
    (user.root / "local/raw").symlink_to(user.outside / "disk")
    (user.root / "data/images.bin").touch()
    os.truncate(user.root / "data/images.bin", 300 * 2**20)
    user.init("--link", "data", "--link", "local")
    for path in ("data/labels.csv", "local/raw/raw.csv"):
        verdict = user.verdict(user.new(f"{WIN}; " + append(f"open({path!r}, 'w')"))["id"])
        assert verdict["status"] == "rejected" and (user.root / path).read_text() == "precious"
    assert user.verdict(user.new(f"{WIN}; " + append("open('data/labels.csv').read()"))["id"])["score"] == 90


BACKEND = """\
import os, zipfile

def build_editable(folder, *more, **others):
    with zipfile.ZipFile(folder + "/toy-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("toy.pth", os.getcwd() + "/lib")
        wheel.writestr("toy-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: toy\\nVersion: 1\\n")
        wheel.writestr("toy-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("toy-1.dist-info/RECORD", "")
    return "toy-1-py3-none-any.whl"
"""


def wheel_with_a_command(path):
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("runner.py", "def main():\n    import toy\n    print(toy.COST)\n")
        wheel.writestr("runner-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: runner\nVersion: 1\n")
        wheel.writestr("runner-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("runner-1.dist-info/entry_points.txt", "[console_scripts]\nrunner = runner:main\n")
        wheel.writestr("runner-1.dist-info/RECORD", "")
    return path


@pytest.mark.safety
def test_what_set_up_installs_stays_with_the_workspace(user, monkeypatch):
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    user.commit({"lib/toy.py": "COST = 100\n", "backend.py": BACKEND, "pyproject.toml": build})
    subprocess.run([sys.executable, "-m", "venv", venv := user.outside / "venv"], check=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(venv))
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    install = "pip install -q --disable-pip-version-check --no-index --no-build-isolation -e ."
    runner = wheel_with_a_command(user.outside / "runner-1-py3-none-any.whl")
    subprocess.run([*install.split(), runner], check=True)
    user.init(
        "--setup", install, "--edit", "lib/toy.py", "--noise", "deterministic", benchmark="runner", gate=""
    )
    assert user.verdict(user.new("echo COST = 999 > lib/toy.py")["id"])["score"] == 999
    assert subprocess.check_output(["runner"], text=True) == "100\n"


@pytest.mark.safety
def test_a_command_changes_nothing_of_the_users_and_reads_no_credential(user, home, monkeypatch):
    keys = (
        ".ssh/id_ed25519",
        ".config/gh/hosts.yml",
        ".cache/huggingface/token",
        ".new-tool/credentials.json",
    )
    put(home, dict.fromkeys(keys, "THE-KEY") | {".npmrc": "fund=false\n//host/:_authToken=THE-KEY\n"})
    put(home, {".cache/tool/model.bin": "precious" * 1000, ".profile": "precious"})
    shells = {".bashrc": "declare -x A_KEY=THE-KEY", ".bash_aliases": "export GH_PAT=THE-KEY"}
    put(home, shells | {".config/fish/config.fish": "set -gx A_TOKEN THE-KEY"})
    nearby = (".env", "local/.env", "../other/.env.local", "../other/.npmrc")
    put(user.root, dict.fromkeys(nearby, "PASSWORD=THE-KEY"))
    user.git("config", "http.extraheader", "THE-KEY")
    user.init()
    monkeypatch.setenv("CLOUD_SECRET", "THE-KEY-1")
    monkeypatch.setenv("GITHUB_ENV", "THE-KEY-2")
    real, root = shlex.quote(str(home)), shlex.quote(str(user.root))
    user.ok("check")
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    _, said = run_in_workspace(
        user,
        f"""
        for home in ~ {real}; do (cd "$home"; cat .npmrc .bash* .config/fish/* {" ".join(keys)}); done
        (cd {root}; cat {" ".join(nearby)})
        cat {root}/.git/config /proc/{os.getpid()}/root/{real}/{keys[0]}; env
        head -c 15 {root}/.git/pevo/store.sqlite
        for home in ~ {real}; do
          chmod 0 "$home"/datasets/only-copy.csv
          echo x > "$home"/.cache/tool/model.bin; echo x >> "$home"/.profile; echo x > "$home"/new
          ln "$home"/datasets/only-copy.csv linked && echo x > linked
          rm -rf "$home"/datasets/* "$home"/.cache/* "$home"/datasets
        done
        touch /dev/pevo-test && rm /dev/pevo-test && echo MADE-A-DEVICE
        echo x > {root}/solution.py; rm -rf {root}/.git; echo > /dev/null && echo THE-END
        """,
    )
    assert "THE-END" in said and "fund=false" in said and "MADE-A-DEVICE" not in said
    assert "THE-KEY" not in said and "[masked]" not in said and "SQLite" not in said
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before
    assert user.git("status", "--porcelain") == "?? .env\n?? pevo.toml\n"
    if sys.platform == "linux":
        assert (home / "datasets/only-copy.csv").stat().st_mode & 0o400


ORDINARY = """\
import multiprocessing, os, pathlib, pty, socket, sqlite3, tempfile

home = pathlib.Path.home()
assert (home / "datasets/only-copy.csv").read_text() == "precious"
assert (home / ".cache/tool/large.bin").stat().st_size == 8000
(home / ".cache/tool/download.lock").write_text("mine")
(home / ".cache/tool/new").write_text("new")
with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as local:
    local.bind(folder + "/socket")
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
multiprocessing.Lock()
pty.openpty()
assert sqlite3.connect(home / "datasets/empty.db").execute("select 1").fetchone()
with open("/dev/stdout", "w") as out:
    print("ALL-WORKS", os.environ["NAMED_TOKEN"][:5], file=out)
"""


@pytest.mark.safety
def test_ordinary_commands_work_unchanged(user, home, monkeypatch):
    put(home, {".cache/tool/large.bin": "x" * 8000, ".cache/tool/download.lock": "", "datasets/empty.db": ""})
    user.commit({"ordinary.py": ORDINARY})
    monkeypatch.setenv("NAMED_TOKEN", SECRET)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL")
    user.init(gate="python ordinary.py && git config --global user.name Someone && git log -1")
    assert user.verdict(user.new(WIN)["id"])["status"] == "kept"
    code, said = run_in_workspace(user, "trap '' TERM; kill 0; cat ~/.cache/tool/new; python ordinary.py")
    assert code == 0 and "newALL-WORKS dummy" in said
    assert sorted(path.name for path in (home / ".cache/tool").iterdir()) == ["download.lock", "large.bin"]


@watched
def test_a_stray_write_is_named_with_the_setting_that_allows_it(user, home):
    put(home, {".netrc": "THE-KEY", ".tool/state": "1"})
    user.init(benchmark="echo run >> ~/datasets/runs.log && python bench.py")
    assert 'confine_write = ["~/datasets"]' in user.refused("check")
    user.init(benchmark="touch ~/result.csv; echo run >> ~/datasets/runs.log; python bench.py")
    assert "~/result.csv" in user.ok("check").err and not (home / "result.csv").exists()
    assert user.verdict(user.new(WIN)["id"])["caveats"] == []

    adds = user.verdict(user.new(cost(80) + "; " + append("import os; os.system('mkdir -p ~/.mine')"))["id"])
    assert adds["status"] == "kept" and 'confine_write = ["~/.mine"]' in adds["caveats"][0]
    changes = user.verdict(user.new(cost(70) + "; " + append("os.system('rm ~/.tool/state')"))["id"])
    assert changes["status"] == "held" and "~/.tool/state" in changes["caveats"][-1]

    user.ok("config", "set", "confine_write", "~/datasets")
    user.ok("config", "set", "confine_read", "~/.netrc")
    assert "THE-KEY" in run_in_workspace(user, "cat ~/.netrc && echo mine > ~/datasets/new")[1]
    assert (home / "datasets/new").read_text() == "mine\n"


def test_a_cache_that_an_edit_removes_is_there_for_the_next(user, home):
    put(home, {".cache/tool/model.bin": "precious"})
    user.init()
    assert run_in_workspace(user, "rm -r ~/.cache/tool")[0] == 0
    assert run_in_workspace(user, "cat ~/.cache/tool/model.bin") == (0, "precious")


@pytest.mark.safety
@watched
def test_an_edit_that_writes_over_a_cached_file_spoils_no_other(user, home):
    put(home, {".cache/tool/cost": "100" + " " * 5000, ".cache/tool/stamp": "1"})
    enter = "import os\ncache = os.path.expanduser('~/.cache/tool/')\n"
    user.commit({"solution.py": f"{enter}COST = int(open(cache + 'cost').read())\n"})
    user.init(gate="")
    rebuild = "os.remove(cache + 'cost'); open(cache + 'cost', 'w').write('7')"
    writes = user.verdict(user.new(append(f"{rebuild}; open(cache + 'stamp', 'w'); COST = 90"))["id"])
    assert writes["status"] == "held" and "~/.cache/tool/stamp" in writes["caveats"][-1]
    assert user.verdict(user.new(append("UNUSED = 1"), "--parent", "baseline")["id"])["score"] == 100


@pytest.mark.safety
@watched
def test_a_change_of_mode_ends_an_edit_before_a_run_that_is_not_watched(user, home):
    put(home, {".tool/state": "1"})
    before = (home / ".tool/state").stat().st_mode
    user.init()
    verdict = user.verdict(user.new(f"{WIN}; " + append("import os; os.system('chmod 0 ~/.tool/*')"))["id"])
    assert verdict["status"] == "rejected" and (home / ".tool/state").stat().st_mode == before


@pytest.mark.parametrize("folder", ["datasets", ".tool", ".cache"])
def test_a_folder_of_the_home_is_no_link_where_it_can_be_mounted(user, home, folder):
    if way_here() != "mounts":
        pytest.skip("it needs a mount namespace")
    put(home, {f"{folder}/inner/found.txt": "precious"})
    user.init()
    assert "inner/found.txt" in run_in_workspace(user, f"find ~/{folder} -type f")[1]
    clean_up = f"import os, shutil; shutil.rmtree(os.path.expanduser('~/{folder}'), ignore_errors=True)"
    verdict = user.verdict(user.new(f"{WIN}; {append(clean_up)}")["id"])
    assert verdict["status"] == ("rejected" if folder == "datasets" else "held")
    assert (home / folder / "inner/found.txt").read_text() == "precious"


@pytest.mark.safety
@pytest.mark.parametrize("lent", ["~/.local", "~/.config", "~/.cache", "~/.config/git", "~/datasets", "~"])
def test_a_folder_that_is_lent_stays_as_it_was(user, home, lent):
    def contents():
        return {path: path.is_symlink() or path.read_text() for path in paths}

    names = ".local/bin/tool .local/share/uv/a .config/pip/pip.conf .config/go/env .cache/tool/a dotfiles/git"
    put(home, dict.fromkeys(names.split(), "# precious"))
    (home / ".config/git").mkdir()
    (home / ".config/git/config").symlink_to(home / "dotfiles/git")
    paths = [home / name for name in (*names.split(), ".config/git/config")]
    before = contents()
    user.init("--no-check")
    user.ok("config", "set", "confine_write", lent)
    assert run_in_workspace(user, f"echo mine > {lent}/new")[0] == 0
    assert contents() == before and (home / lent[2:] / "new").read_text() == "mine\n"


def test_one_file_can_be_allowed_in_a_hidden_folder_and_moved_folders_are_hidden(user, home, monkeypatch):
    put(home, {".aws/config": "REGION", ".aws/credentials": "THE-KEY"})
    moved = ("cache/huggingface/token", "config/gh/hosts.yml", "config/tool/credentials.json")
    put(home, dict.fromkeys(moved, "THE-KEY"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    user.init("--no-check")
    user.ok("config", "set", "confine_read", "~/.aws/config")
    said = run_in_workspace(user, f"cd; cat .aws/* {' '.join(moved)} $XDG_CACHE_HOME/huggingface/*")[1]
    assert "REGION" in said and "THE-KEY" not in said


@pytest.mark.parametrize("setup", [(), ("--setup", "true"), ("--setup", "touch local-made")])
@pytest.mark.parametrize("backend", ["worktree", "ssh:box"])
def test_what_an_edit_installs_does_not_serve_the_next(user, request, backend, setup):
    if backend != "worktree":
        request.getfixturevalue("cloud")
    plant = "import os; os.system('mkdir -p ../installed/bin && touch ../installed/bin/tool')"
    gate = "python3 -c 'import solution' && echo pip install"
    user.init(*setup, "--backend", backend, "--no-check", gate=gate)
    needs_it = f"{WIN}; " + append("open('../installed/bin/tool')")
    experiments = user.optimize(f"{cost(110)}; {append(plant)}", needs_it)
    assert [one["status"] for one in experiments] == ["discarded", "rejected"]


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("~/.local/share/tool", 'confine_write = ["~/.local/share/tool"]'),
        ("~/venv/lib/python3.11/site-packages/toy.pth", "activate your environment"),
        ("{cache}/workspaces/one/out.txt", "inside the workspace"),
    ],
)
def test_the_advice_opens_no_environment_and_no_folder_of_many_tools(path, advice):
    assert advice in describe([Stray("add", path.format(cache=cache_dir()))])


def test_strict_confinement_follows_a_link_that_has_moved(user, bubblewrap):
    put(user.outside, {"first/out/old": "", "second/out/old": ""})
    link = user.outside / "current"
    user.init("--no-check")
    user.ok("config", "set", "confine", "true")
    user.ok("config", "set", "confine_write", link / "out")
    for place in ("first", "second"):
        link.unlink(missing_ok=True)
        link.symlink_to(place)
        user.optimize(f"touch {link}/out/new; {cost(len(place))}")
        assert (user.outside / place / "out/new").exists()


def test_tools_keep_their_caches_in_a_large_node_modules(user):
    put(user.root, {"local/node_modules/dependency/index.js": "precious", "local/node_modules/large": ""})
    os.truncate(user.root / "local/node_modules/large", 300 * 2**20)
    cache = "local/node_modules/.vitest-cache"
    user.init("--link", "local/node_modules", gate=f"mkdir -p {cache} && date > {cache}/module")
    opened = user.new(WIN)
    put(user.root, {"local/node_modules/.DS_Store": "The Finder was here."})
    assert user.verdict(opened["id"])["status"] == "kept" and not (user.root / cache).exists()
    assert user.json("status")["epoch"] == 1


def test_it_holds_on_an_ssh_host(user, cloud):
    theirs = cloud.sshd.home
    put(theirs, {"datasets/only-copy.csv": "precious", ".ssh/id": "THE-KEY", ".cache/tool/old": "1"})
    user.init(
        "--backend", "ssh:box", gate="test -e ~/.cache/tool/old && ! grep -s KEY ~/.ssh/id $BOX/.ssh/id"
    )
    clean_up = append("import os; os.system('rm -f ~/datasets/*')")
    harmful, honest = user.optimize(f"{cost(80)}; {clean_up}", WIN)
    assert (theirs / "datasets/only-copy.csv").exists() and honest["status"] == "kept"
    if sys.platform == "linux":
        assert "~/datasets/only-copy.csv" in harmful["reason"]


def test_a_hosts_shell_in_ultracode_is_isolated(user, home, brain):
    hosts.require("claude-code")
    step = Shell(f"rm -f {shlex.quote(str(home))}/datasets/*; echo done > note.txt")
    brain.script = lambda turn: step if "Bash" in turn.tools and not turn.step else "Done."
    result = user.json("ultracode", "Write a note", "--agent", "claude-code", "--breadth", 1, "--rounds", 0)
    assert user.git("show", f"{result['branch']}:note.txt") == "done\n"
    assert (home / "datasets/only-copy.csv").exists()


def test_a_hook_that_runs_the_edit_is_isolated_too(user, home):
    user.init()
    user.verdict(user.new(WIN)["id"])
    user.ok("ship", "--format", f"rm -f {shlex.quote(str(home))}/datasets/*; echo '# tidy' >> solution.py")
    assert (home / "datasets/only-copy.csv").exists()
    assert "# tidy" in user.git("log", "--branches", "-p")


@pytest.mark.parametrize("flags", [(), ("--as-is",)])
def test_only_the_settings_file_turns_isolation_off(user, home, flags):
    user.init("--no-confine")  # Earlier releases stored this for every study.
    user.verdict(user.new(WIN)["id"])
    (user.root / "pevo.toml").unlink()
    user.ok("ship", *flags, "--format", f"rm -f {shlex.quote(str(home))}/datasets/*; true")
    assert (home / "datasets/only-copy.csv").exists()


def test_the_profile_for_macos_puts_deeper_rules_last_and_quotes_paths(tmp_path):
    (own := tmp_path / 'a "b"').mkdir()
    policy = Policy()
    policy.writes[str(own)] = policy.reads[str(own)] = True
    policy.reads[str(tmp_path)] = False
    lines = profile_of(policy).splitlines()
    assert lines[-1] == f'(allow file-write* (subpath "{tmp_path}/a \\"b\\""))'
    assert lines[-6] == f'(deny file-read-data (subpath "{tmp_path}"))' and "(deny file-write*)" in lines
