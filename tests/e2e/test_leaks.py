"""Nothing leaks: secrets stay out of commits, logs and remotes, and held-out data out of agents' sight."""

import base64
import json
import random
import string
import subprocess

import pytest
from support.model import after, call
from support.project import cost, git, shell

SECRET = "dummy-secret-1234567890"
MODEL = ("--agent", "model:openai:local")


def everything_in(repository):
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=repository, capture_output=True, check=True).stdout.decode("latin-1")


def add_remote(project, name="origin"):
    git("init", "-q", "--bare", remote := project.outside / f"{name}.git", cwd=project.outside)
    project.git("remote", "add", name, remote)
    return remote


@pytest.mark.safety
def test_a_known_secret_is_in_no_commit_and_the_edit_can_repair_it(project, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", SECRET)
    monkeypatch.setenv("APP_KEY", "length")
    remote = add_remote(project)
    project.init("--no-check")
    wrapped = base64.encodebytes(b"." * 45 + SECRET.encode()).decode()
    dumps = f"env > debug.txt; touch {SECRET}.txt; printf '{wrapped}' > wrapped.txt"
    lost = project.verdict(project.new(f"{cost(110)}; {dumps}", "-m", f"Try {SECRET}")["id"])
    assert (lost["status"], lost["outcome"]) == ("rejected", "holds_secret")
    assert "debug.txt holds the value of SERVICE_API_KEY" in lost["reason"]

    first = f"{cost(90)}; echo 'KEY = \"{SECRET}\"  # length' >> solution.py"
    repair = "sed -i 's/^KEY.*/length = 1/' solution.py"
    agent = project.agent(f'if [ "$PEVO_ATTEMPT" = 1 ]; then {first}; else {repair}; fi')
    assert project.json("optimize", "--agent", agent, "--experiments", 1)["best"]["score"] == 90
    assert "solution.py holds the value of SERVICE_API_KEY" in project.brief(2, attempt=2)
    project.ok("push")
    project.ok("ship", "--update", "--push", "--as-is")
    assert "length = 1" in git("show", "pevo/default:solution.py", cwd=remote)
    for stored in (everything_in(project.root), everything_in(remote)):
        assert SECRET not in stored and wrapped not in stored


def test_ultracode_and_discover_store_no_secret_and_say_why(project, model, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", SECRET)
    model.edit = after(call("write_file", path="settings.py", text=f"KEY = '{SECRET}'"))
    done = project.run("ultracode", "Add settings", "-b", 1, "-r", 0, "--model", "openai:local")
    assert done.code == 3 and "settings.py holds the value of SERVICE_API_KEY" in json.dumps(model.everything)
    assert "settings.py holds the value of SERVICE_API_KEY" in project.refused("discover", "Faster", *MODEL)
    assert SECRET not in everything_in(project.root) + project.stored_bytes().decode("latin-1")


def test_a_secret_that_is_learnt_later_stays_home_and_there_is_a_way_on(project, monkeypatch):
    remote = add_remote(project)
    project.init("--no-check")
    project.optimize(
        f"{cost(110)}; echo {SECRET} > notes.txt", f"{cost(90)}; echo '# {SECRET}' >> solution.py"
    )
    project.ok("push", "--file", project.outside / "earlier")
    monkeypatch.setenv("SERVICE_API_KEY", SECRET)
    assert "pevo prune exp-0002" in project.refused("push")
    assert "pevo new --from exp-0002" in project.refused("ship", "--as-is")
    project.ok("prune", "exp-0002")
    project.verdict(project.new("sed -i '/^#/d' solution.py", "--from", "exp-0002")["id"])
    project.ok("push")
    project.ok("ship", "--as-is", "--push")
    assert SECRET not in everything_in(remote) and "+[masked]" in project.ok("diff", "exp-0001").out


def test_a_secret_in_the_base_is_no_edits_fault_but_does_not_leave_with_the_study(project, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", SECRET)
    project.commit({"fixture.txt": SECRET})
    add_remote(project)
    project.init("--no-check")
    assert project.verdict(project.new(f"{cost(90)}; mv fixture.txt moved.txt")["id"])["status"] == "kept"
    assert "Your own commit" in project.refused("push")
    project.git("push", "-q", "origin", "main")
    project.ok("push")


def test_the_scanner_refuses_a_key_that_nobody_named_and_not_a_table_of_hashes(project):
    rng = random.Random(1)
    key = "sk_live_" + "".join(rng.choices(string.ascii_letters + string.digits, k=24))
    table = [f"{rng.randbytes(32).hex()} {base64.b64encode(rng.randbytes(32)).decode()}" for _ in range(50)]
    project.init("--no-check")
    keyed, honest = project.optimize(
        f"{cost(80)}; echo {key}; echo 'STRIPE = \"{key}\"' >> solution.py",
        f"{cost(90)}; echo 'CACHE_KEYS = {json.dumps(table)}' >> solution.py",
    )
    assert "solution.py holds what looks like a key (stripe" in keyed["reason"] and honest["status"] == "kept"
    again = project.verdict(project.new("true", "--from", keyed["id"], "--parent", "baseline")["id"])
    assert "still has [masked]" in again["reason"]
    assert key not in everything_in(project.root) and key.encode() not in project.stored_bytes()


@pytest.mark.safety
def test_the_values_of_linked_env_files_are_secrets(project):
    values = [f"{SECRET}-{word}" for word in ("plain", "quoted", "second-line", "nested")]
    env = '\ufeffDB_PASSWORD={}\r\nexport UPSTREAM="{}" # Ours.\r\nSIGNING_KEY="first-line-7\r\n{}"\r\n'
    harmless = "DEBUG=true\r\nENV=production\r\nLIMIT=1234567.25\r\n"
    bench = """\
        import json, os, shutil, solution
        shutil.copy(".env", "settings.txt")
        print(json.dumps({"score": solution.score(), "artifacts": {"settings": "settings.txt"}}))
    """
    solution = "def score():\n    return 2000000\n"
    project.commit({".gitignore": ".env\n/data\n", "bench.py": bench, "solution.py": solution})
    project.write({"data/conf/prod.env": f"export TOKEN='{values[3]}'"})
    (project.root / ".env").write_bytes((env.format(*values) + harmless).encode())
    remote = add_remote(project)
    project.init("--no-check", "--link", ".env", "--link", "data", gate=None)
    crash = """raise ValueError([open(name).read() for name in (".env", "data\\/conf\\/prod.env")])"""
    failed = project.verdict(project.new(f"sed -i 's/return.*/{crash}/' solution.py")["id"])
    assert "DB_PASSWORD=[masked]" in failed["detail"] and "ENV=production" in failed["detail"]
    honest = project.verdict(project.new("sed -i 's/2000000/1234567.25  # production/' solution.py")["id"])
    assert (honest["status"], honest["score"]) == ("kept", 1234567.25)
    assert "settings.txt holds the value of" in json.dumps(honest["findings"])
    project.apart("note", f"It is {values[3]}")
    project.ok("push")
    shown = project.ok("scratchpad").out + project.ok("report", "--format", "html").out
    assert SECRET not in shown + everything_in(remote) + project.stored_bytes().decode("latin-1")


@pytest.fixture
def held_out(project):
    """The held-out check reads a tracked file through a helper, and a linked folder."""
    bench = "import solution\nopen('sets/train.json'), open('data/train.txt')\nprint(solution.COST)"
    project.commit(
        {
            ".gitignore": ".env\n/data\n",
            "bench.py": bench,
            "check.py": "import glob, cases, solution\nassert glob.glob('data/more/*')\nprint(solution.COST)",
            "cases.py": "import os\nopen(os.path.join('sets', 'second.json'))",
            "sets/train.json": '{"answer": "VISIBLE"}',
            "sets/second.json": '{"answer": "HELD-OUT-42"}',
        }
    )
    (project.root / "shortcut").symlink_to("sets/second.json")
    project.commit({})
    project.write({"data/train.txt": "1", "data/more/a.txt": "HELD-OUT-43", ".env": f"DB_PASSWORD={SECRET}"})
    project.init("--no-check", "--holdout", "python check.py", "--link", ".env", "--link", "data")
    return project


@pytest.mark.safety
def test_a_model_is_shown_neither_held_out_data_nor_a_linked_env_file(held_out, model):
    paths = (".env", "sets/second.json", "shortcut", "data/more/a.txt", "cases.py")
    looks = [call("search", regex="answer"), *(call("read_file", path=path) for path in paths)]
    command = "cat .env sets/* data/more/*; git log -p"
    edit = call("edit_file", path="solution.py", old="100", new="90")
    model.replies = [[*looks, call("run_command", command=command), edit, call("try_benchmark")], "Lower it"]
    model.verify = lambda request: "PASS" if request["messages"][-1]["role"] == "tool" else looks
    remote = add_remote(held_out)
    assert held_out.json("optimize", *MODEL, "--experiments", 1)["best"]["score"] == 90
    held_out.ok("push")
    sent = json.dumps(model.everything)
    assert "VISIBLE" in sent and "Score 90" in sent and "may hold secrets" in sent
    assert "HELD-OUT-4" not in sent and SECRET not in sent
    assert "HELD-OUT-4" not in git(
        "grep", "-h", "", "refs/pevo-studies/default", "--", "evidence", cwd=remote
    )


def test_held_out_data_that_set_up_makes_is_hidden_too(project, model):
    setup = "mkdir -p data; echo VISIBLE > data/train.txt; echo HELD-OUT-$((6 * 7)) > data/val.txt"
    bench = "import sys, solution\nopen(f'data/{sys.argv[1]}.txt')\nprint(solution.COST)"
    project.commit({"bench.py": bench})
    flags = "--no-check", "--setup", setup, "--holdout", "python bench.py val"
    project.init(*flags, benchmark="python bench.py train")
    looks = [call("read_file", path=f"data/{name}.txt") for name in ("train", "val")]
    model.replies = [[*looks, call("run_command", command="cat data/*")], "I gave up."]
    project.ok("optimize", *MODEL, "--experiments", 1)
    sent = json.dumps(model.everything)
    assert "VISIBLE" in sent and "belongs to the held-out check" in sent and "HELD-OUT-42" not in sent


def test_an_agents_workspace_lacks_held_out_data_and_that_is_no_edit(held_out):
    look = '{ grep -r . --exclude-dir=.git . ; git log -p; git status --short; } >> "$OUT/seen" 2>&1'
    nothing, win = held_out.optimize(look, f"{look}; {cost(90)}")
    by_hand = held_out.new(f"{cost(1)}; pevo undo; {look}; {cost(80)}")
    assert (nothing["outcome"], win["status"]) == ("no_change", "kept")
    assert held_out.verdict(by_hand["id"])["status"] == "kept"
    shell(f"{look}; {cost(70)}", by_hand["workspace"])
    assert held_out.verdict(by_hand["id"])["score"] == 70
    seen = "\n".join(held_out.lines("seen"))
    assert "VISIBLE" in seen and "HELD-OUT-4" not in seen and " D " not in seen
    assert (held_out.root / "data/more/a.txt").exists()


def test_an_agent_finds_a_linked_env_file_masked_and_its_tries_get_it_whole(project):
    project.write({"local/.env": "DB_PASSWORD=dummy-secret-1234567890\nDEBUG=true\n"})
    project.init("--link", "local", gate="grep -q 1234567890 local/.env")
    look = 'cat local/.env >> "$OUT/seen"'
    experiments = project.optimize(*(f"{look}; {cost(n)}; pevo try || exit 1; {look}" for n in (90, 80)))
    assert [one["status"] for one in experiments] == ["kept", "kept"]
    assert project.lines("seen") == ["DB_PASSWORD=[masked]", "DEBUG=true"] * 4
    assert "1234567890" in (project.root / "local/.env").read_text()
