"""Sharing, shipping and tidying up lose nobody's work, and a pulled study runs nothing unseen."""

import contextlib
import io
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from support.held import stored
from support.project import cost, git, shell
from support.server import PrefectServer, wait_until

from prefect_evo.flows.optimize import optimize
from prefect_evo.repo.project import find_repo, owner_of
from prefect_evo.study.records import Order, Run

STUDY = "refs/pevo-studies/default"
AS_REVIEWER = "git -c user.name=Reviewer -c user.email=reviewer@localhost"


@pytest.fixture
def hosted(project):
    """A committed study with one win, and a bare remote that has only the branch."""
    project.init("--no-check", gate=None)
    project.commit({})
    project.remote = project.outside / "remote.git"
    git("clone", "-q", "--bare", project.root, project.remote, cwd=project.outside)
    project.git("remote", "add", "origin", project.remote)
    win(project, 90)
    return project


def win(project, score, also="true"):
    opened = project.new(f"{cost(score)}; {also}")
    assert project.verdict(opened["id"])["status"] == "kept"
    return Path(opened["workspace"])


def clone(project, name):
    if not (folder := project.outside / name).exists():
        git("clone", "-q", project.remote, folder, cwd=project.outside)
    return contextlib.chdir(folder)


def best(project, *flags):
    return project.json("status", *flags)["best"]["score"]


def studies_at(remote):
    return git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/pevo-studies", cwd=remote).split()


def hook(git_dir, name, script):
    (file := git_dir / "hooks" / name).parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    return file


@pytest.mark.safety
def test_a_reset_and_a_push_erase_no_colleagues_wins(hosted):
    hosted.ok("push")
    with clone(hosted, "theirs"):
        hosted.ok("pull")
        win(hosted, 50)
        hosted.ok("push")
    hosted.ok("pull")
    hosted.ok("reset", "--yes", "--erase")
    win(hosted, 95)
    assert "pevo push --replace" in hosted.refused("push")
    with clone(hosted, "theirs"):
        assert not hosted.json("pull")["changed"] and best(hosted) == 50
    at_remote = hosted.json("push", "--replace")["kept_as"]
    with clone(hosted, "theirs"):
        assert "Nothing was changed" in hosted.refused("pull") and best(hosted) == 50
        kept = hosted.json("pull", "--replace")["kept_as"]
        assert (best(hosted), best(hosted, "--study", kept)) == (95, 50)
    hosted.ok("pull", "--study", at_remote)
    assert best(hosted, "--study", at_remote) == 50


def test_a_study_that_lacks_experiments_replaces_none_though_it_builds_on_their_snapshot(hosted):
    first = hosted.json("push")["snapshot"]
    with clone(hosted, "theirs"):
        hosted.ok("pull")
    hosted.ok("reset", "--yes")
    win(hosted, 95)
    hosted.git("update-ref", STUDY, first)  # As an earlier release left it.
    aside = hosted.refused("push").partition("pevo pull --study ")[2].split()[0]
    git("update-ref", STUDY, f"refs/pevo-studies/{aside}", cwd=hosted.remote)
    with clone(hosted, "theirs"):
        assert "--replace" in hosted.refused("pull") and best(hosted) == 90


def test_what_two_people_add_beside_the_tree_is_put_together(hosted):
    probe = Path(".git/pevo/studies/default/probes/probe.sh")
    probe.parent.mkdir()
    probe.write_text("echo first")
    directive = hosted.json("direct", "Try a table")["id"]
    hosted.ok("push")
    with clone(hosted, "theirs"):
        hosted.ok("pull", "--trust")
        hosted.ok("gate", "add", "best", "--name", "tidy", "--command", "true theirs")
        hosted.ok("ack", directive)
        probe.write_text("echo theirs")
        hosted.ok("push")
    hosted.ok("gate", "add", "best", "--name", "tidy", "--command", "true ours")
    hosted.ok("withdraw", directive)
    probe.write_text("echo ours")
    workspace = win(hosted, 80)
    hosted.ok("push")
    assert studies_at(hosted.remote) == ["default"] and workspace.exists()
    assert [gate["command"] for gate in hosted.json("gate", "list")] == ["true theirs", "true ours"]
    assert sorted(file.read_text() for file in probe.parent.iterdir()) == ["echo ours", "echo theirs"]
    assert [one["standing"] for one in hosted.json("directives")] == [False]
    assert [one["text"] for one in hosted.json("pull")["not_agreed"]] == ["true theirs", "echo theirs"]
    with clone(hosted, "theirs"):
        hosted.ok("pull")
        assert best(hosted) == 80


@pytest.mark.parametrize("moment", ["pre-receive", "post-receive"])
@pytest.mark.safety
def test_an_interrupted_push_resumes(hosted, moment):
    waits = hook(hosted.remote, moment, 'touch "$OUT/arrived"; sleep 100')
    process = hosted.spawn("push")
    wait_until((hosted.outside / "arrived").exists)
    process.terminate()
    process.wait()
    wait_until(lambda: not hosted.survivors())
    waits.unlink()
    hosted.ok("pull", "--optional")
    win(hosted, 80)
    hosted.ok("push")
    assert studies_at(hosted.remote) == ["default"]
    with clone(hosted, "theirs"):
        hosted.ok("pull")
        assert best(hosted) == 80


def test_a_push_that_is_declined_or_comes_second_says_so(hosted):
    first = hosted.json("push")["snapshot"]
    with clone(hosted, "theirs"):
        hosted.ok("pull")
        hosted.ok("note", "Their note")
        second = hosted.json("push")["snapshot"]
    hosted.ok("note", "Our note")
    git("update-ref", STUDY, first, cwd=hosted.remote)
    hook(hosted.remote, "pre-receive", "echo Not on Fridays; exit 1")
    said = hosted.refused("push")
    assert "Not on Fridays" in said and "password" not in said
    hook(hosted.remote, "pre-receive", f"env -u GIT_QUARANTINE_PATH git update-ref {STUDY} {second}")
    assert "pevo pull, then push again" in hosted.refused("push")
    assert studies_at(hosted.remote) == ["default"]
    hosted.ok("pull")
    brief = hosted.json("scratchpad")["brief"]
    assert (brief.count("Their note"), brief.count("Our note")) == (1, 1)


@pytest.mark.safety
def test_an_update_replaces_only_what_pevo_made(hosted):
    def remote_tip():
        return git("rev-parse", "pevo/default", cwd=hosted.remote).strip()

    def review(change):
        steps = f"git fetch -q; git checkout -qB pevo/default {shipped}; {change}; git push -qf origin HEAD"
        with clone(hosted, "reviewer"):
            shell(steps.replace("GIT", AS_REVIEWER), ".")
        return remote_tip()

    update = ("ship", "--as-is", "--update", "--push")
    win(hosted, 80, "echo more > more.txt")
    shipped = hosted.json(*update)["commit"]
    theirs = review("git reset -q --hard HEAD~1")
    assert "left alone" in hosted.refused(*update) and remote_tip() == theirs
    win(hosted, 70)
    hosted.ok("push")
    hosted.commit({"README": "main has moved"})
    hosted.git("push", "-q", "origin", "main")
    with clone(hosted, "fresh"):
        hosted.ok("pull")
        for change in (
            "echo fix > fix.txt; git add -A; GIT commit -q --amend --no-edit",
            'GIT commit -q --amend -m "Better words" -m "$(git log -1 --format=%B)"',
            f"git reset -q --soft HEAD~2; GIT commit -q -C {shipped}",
            "git reset -q --hard HEAD~1",
            "GIT rebase -q origin/main",
            "GIT merge -q --no-commit origin/main; echo fix > fix.txt; git add -A; GIT commit -qm Merge",
        ):
            theirs = review(change)
            assert "left alone" in hosted.refused("ship", "--update", "--push") and remote_tip() == theirs
        for flags in (["--as-is"], []):
            review("GIT merge -q --no-edit origin/main")
            shipped = hosted.json("ship", "--update", "--push", *flags)["commit"]
            assert remote_tip() == shipped
        assert hosted.json(*update)["commit"] == remote_tip() != shipped

    shell(f"git switch -q pevo/default; {AS_REVIEWER} commit -qs --amend --no-edit; git switch -q -", ".")
    mine = hosted.git("rev-parse", "pevo/default")
    assert "left alone" in hosted.refused(*update) and hosted.git("rev-parse", "pevo/default") == mine
    hosted.git("branch", "-qD", "pevo/default")
    moves = f'git -C "$OUT/remote.git" update-ref refs/heads/pevo/default {theirs}'
    hook(
        hosted.root / ".git",
        "reference-transaction",
        f"grep -q refs/heads/ || exit 0; unset GIT_DIR; {moves}",
    )
    assert "git push failed" in hosted.refused("ship", "1", "--update", "--push") and remote_tip() == theirs


@pytest.mark.safety
def test_gc_and_reset_keep_files_and_commits_that_exist_only_in_a_workspace(hosted):
    hosted.write({"data/rows": "linked"})
    hosted.ok("init", "--link", "data", "--setup", "mkdir -p local-build; echo made > local-build/out")
    work = {
        "weights.bin": "head -c 2000000 /dev/zero > weights.bin",
        "local-notes": "echo ignored > local-notes",
        "local-build/out": "echo mine >> local-build/out",
        "data/rows": "echo mine >> data/rows",
        "vendor/.git": f"git init -q vendor; {AS_REVIEWER} -C vendor commit -q --allow-empty -m Mine",
        ".git": "git commit -q --allow-empty -m Mine",
    }
    tidy, untidy = win(hosted, 80, "mkdir __pycache__; touch __pycache__/a.pyc"), win(hosted, 70)
    shell("; ".join(work.values()), untidy)
    assert hosted.json("gc")["kept"] == {str(untidy): sorted(work)} and not tidy.exists()
    given_up = Path(hosted.new(f"{cost(60)}; {work['weights.bin']}")["workspace"])
    assert "No commit holds weights.bin" in hosted.ok("discard", "4").out
    text = Path(hosted.json("ship", "--as-is")["text_file"])
    assert str(untidy) in hosted.refused("reset", "--erase")

    said = hosted.ok("reset", "--yes").err
    for path in (untidy / "local-notes", given_up / "weights.bin", text):
        assert Path(str(path).replace("/default/", "/default-old-1/")).exists()
    assert "default-old-1/hand-0003/tree" in said
    assert len(hosted.json("gc", "--study", "default-old-1")["kept"]) == 2


@pytest.mark.safety
def test_a_pulled_gate_or_probe_runs_only_once_it_is_agreed_to(hosted, monkeypatch):
    hosted.ok("gate", "add", "baseline", "--name", "tidy", "--command", 'touch "$OUT/ran" #\x1b[2K')
    (probe := Path(".git/pevo/studies/default/probes/probe.sh")).parent.mkdir()
    probe.write_text('touch "$OUT/probed"')
    hosted.ok("push")
    assert not hosted.json("pull")["not_agreed"]
    with clone(hosted, "mine"):
        shown = hosted.ok("pull").err
        assert 'touch "$OUT/ran" #\\x1b[2K' in shown and 'touch "$OUT/probed"' in shown
        for command in ("ship", "new", "gate check", "optimize --agent command:true --follow HEAD"):
            said = hosted.refused(*command.split())
            assert "$OUT/ran" in said and "--trust" in said
        assert best(hosted) == 90 and not [*hosted.outside.glob("ran"), *hosted.outside.glob("probed")]
    hosted.ok("gate", "add", "baseline", "--name", "late", "--command", "true late")
    hosted.ok("push")
    with clone(hosted, "mine"):
        assert [one["name"] for one in hosted.json("pull", "--trust")["not_agreed"]] == ["late"]
        terminal = io.StringIO("no\nyes\n")
        terminal.isatty = lambda: True
        monkeypatch.setattr(sys, "stdin", terminal)
        assert "true late" in hosted.refused("gate", "check") and not (hosted.outside / "ran").exists()
        hosted.ok("gate", "check")
        assert (hosted.outside / "ran").exists() and not hosted.json("pull")["not_agreed"]

    (hosted.outside / "ran").unlink()
    summary = optimize(f"file://{hosted.remote}", agent=f"command:{cost(80)}", experiments=1)
    assert summary["best"]["score"] == 80 and (hosted.outside / "ran").exists(), "a worker needs no answer"


def test_pulled_settings_options_and_orders_do_not_run_by_themselves(hosted):
    theirs = 'touch "$OUT/ran"'
    hosted.ok("init", "--setup", theirs)
    hosted.optimize(cost(80))
    with stored(hosted) as study:
        search = study.last_run().settings["search"] | {"backend": f"manual:{theirs};", "experiments": 2}
        settings = {"given": {"agent": f"command:{theirs}"}, "search": search}
        study.change(Run, {"number": 1}, stop=None, settings=settings)
        study.add(Order("search", 2, settings={"backend": search["backend"]}))
    hosted.ok("push")
    (hosted.outside / "ran").unlink()
    with clone(hosted, "mine"):
        assert not hosted.json("pull")["not_agreed"]
        hosted.ok("gc")
        Path("pevo.toml").rename("away.toml")
        assert "setting setup" in hosted.refused("ship")
        assert "setting setup" in hosted.refused("ship", "--as-is", "--format", "true")
        Path("away.toml").rename("pevo.toml")
        hosted.ok("init", "--agent", f"command:{cost(70)}")
        hosted.ok("config", "set", "search.experiments", 1)
        assert hosted.json("optimize")["best"]["score"] == 70
    assert not (hosted.outside / "ran").exists()


def test_the_temporary_server_only_reads_the_users_prefect_database(offline, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(home := offline.outside / "my prefect"))
    with PrefectServer(home) as theirs:
        save = f"from prefect_evo.blocks import CommandAgent; CommandAgent(command={cost(90)!r}).save('mine')"
        save += "; from prefect_evo.blocks.backends import KINDS; KINDS['ssh'](hosts=['far']).save('far')"
        subprocess.run(
            [sys.executable, "-c", save], env=os.environ | {"PREFECT_API_URL": theirs.url}, check=True
        )
    with contextlib.closing(sqlite3.connect(home / "prefect.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'of-another-prefect'")
    before = (home / "prefect.db").read_bytes()
    offline.apart("optimize", "--agent", "block:pevo-command-agent/mine", "--experiments", 1)
    offline.apart("provider", "list")
    assert "block:pevo-ssh-provider/far" in offline.lines("output")
    assert best(offline) == 90 and (home / "prefect.db").read_bytes() == before


def test_sandboxes_keep_their_owner_when_the_host_name_changes(bare, monkeypatch):
    first = owner_of(find_repo(bare.root))
    monkeypatch.setattr("socket.gethostname", lambda: "at-the-cafe.local")
    assert owner_of(find_repo(bare.root)) == first
    monkeypatch.setenv("PEVO_STATE_DIR", str(bare.outside / "another machine"))
    assert owner_of(find_repo(bare.root)) != first
