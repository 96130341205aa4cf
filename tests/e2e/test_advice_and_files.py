"""Advice that can be followed as it is given, and files of the user's that stay as they were set up."""

import re
import shlex
import stat

import pytest
from support.project import cost

from prefect_evo.config.write import write_key, write_study

VALIDATOR = r"should (be|have|match)|Input|Field required|Value error|a valid"


def linked(path, real, mode):
    path.rename(real).chmod(mode)
    path.symlink_to(real)
    return real


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    "command",
    [
        "config set search.parallel 7",
        "config unset gates",
        "init --study other --goal max --benchmark 'python bench.py'",
    ],
)
def test_the_settings_keep_their_link_and_mode(offline, command):
    real = linked(link := offline.root / "pevo.toml", offline.outside / "shared.toml", 0o600)
    before = real.read_text()
    offline.ok(*shlex.split(command))
    assert link.is_symlink() and real.read_text() != before and mode_of(real) == 0o600


def test_the_users_own_settings_keep_their_link_and_mode(tmp_path):
    (link := tmp_path / "config.toml").write_text("# Mine.\n")
    real = linked(link, tmp_path / "dotfile.toml", 0o600)
    write_key(link, "chat", "effort", "high")
    assert link.is_symlink() and 'effort = "high"' in real.read_text() and mode_of(real) == 0o600


def test_a_link_in_a_workspace_leads_to_no_file_of_the_users(offline):
    theirs = offline.root / "pevo.toml"
    before = theirs.read_text()
    workspace = offline.root / offline.new(f"ln -sf {shlex.quote(str(theirs))} pevo.toml")["workspace"]
    write_study(workspace, "default", {"objective": "Less"})
    assert theirs.read_text() == before and "Less" in (workspace / "pevo.toml").read_text()


def test_uninstalling_keeps_a_link_that_the_user_made_of_our_settings(offline, home):
    offline.ok("install", "claude-code", "--user")
    real = linked(link := home / ".claude/settings.json", home / "dotfile.json", 0o600)
    offline.ok("uninstall", "claude-code", "--user")
    assert (link.is_symlink(), real.read_text(), mode_of(real)) == (True, "{}\n", 0o600)


@pytest.mark.parametrize(
    ("command", "fix"),
    [
        ("config set search.parallel many", "give a whole number."),
        ("config set search.epsilon 1.5", "give 1 or less."),
        ("config set search.combine perhaps", "give true or false."),
        ("config set search.effort huge", "give 'low', 'medium', 'high' or 'max'."),
        ("config set search.time_limit soon", "give a duration such as"),
        ("config set search.backend ''", "give some text."),
        ("provider add ssh mine 'hosts=no such'", "check its spelling"),
        ("provider add ssh mine", "give it a value."),
    ],
)
def test_a_refused_value_is_explained_in_plain_words(offline, command, fix):
    said = offline.refused(*shlex.split(command))
    assert f"\nFix: {fix}" in said and not re.search(VALIDATOR, said)


def test_what_pevo_new_advises_after_a_commit_can_be_typed(project):
    project.init("--no-check", "--agent", "command:true")
    project.ok("config", "set", "search.experiments", 0)
    project.new(cost(90))
    project.commit({"news": "HEAD moves on.\n"})
    project.write({"loose.py": ""})
    (advice,) = set(re.findall(r"(?:pevo (\w+ ))?(--rebase)", project.ok("new").err))
    project.ok(*"".join(advice).split())
    assert "HEAD has moved" not in project.ok("new").err


def test_a_workspace_says_that_its_repository_has_moved(offline, monkeypatch):
    monkeypatch.chdir(offline.new(cost(90))["workspace"])
    offline.root.rename(offline.outside / "moved")
    said = offline.refused("run")
    assert f"no longer at {offline.root}" in said and "git init" not in said


def test_a_directive_that_no_brief_will_hold_says_so(offline):
    offline.verdict(offline.new(cost(90))["id"])
    offline.verdict(offline.new(cost(80), "--parent", "1")["id"])
    open_one = offline.new(cost(95), "--parent", "baseline")["id"]
    for target in ("baseline", "1", "2", open_one):
        assert offline.json("direct", target, "Mind the cache")["hint"] is None
    offline.ok("prune", "1", "--exhausted")
    assert "no new brief" not in offline.ok("directives").out  # Its child is still extended.
    offline.ok("prune", "2")
    offline.verdict(open_one)
    offline.ok("prune", open_one)
    hints = [one["hint"] for one in offline.json("directives")]
    assert hints[0] is None and all("no new brief will hold this" in hint for hint in hints[1:])
    assert "exp-0002 is pruned" in offline.ok("directives").out


def test_a_directive_ends_at_a_stop_rule(project):
    project.init()
    project.ok("direct", "Mind the cache")
    project.optimize(cost(90))
    assert "Mind the cache" in project.brief(1) and not project.json("directives")[0]["standing"]


def test_advice_acts_on_the_study_that_was_named(offline):
    offline.init("--study", "other")
    opened = offline.new("echo >> solution.py", "--study", "other")
    assert "pevo status --study other shows" in offline.refused("accept", opened["id"], "--study", "other")
