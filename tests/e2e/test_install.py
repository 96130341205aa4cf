"""Installing into hosts, none of which has to be there."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import json5
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.server import free_port

from prefect_evo.hosts import HOSTS
from prefect_evo.hosts.layout import SKILLS, Entry
from prefect_evo.install.settings import merge, unmerge

CLAUDES = """{
\t// Mine.
\t"env": {"KEY": "MY-OWN-SECRET"},
\t"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]} // No comma.
}"""
THEIRS = {
    ".claude/settings.json": CLAUDES,
    ".claude/settings.local.json": CLAUDES,
    ".claude/skills/mine/SKILL.md": "Mine.\n",
    ".codex/hooks.json": '{"hooks": {}}',
    ".codex/config.toml": '# Mine.\nkey = "MY-OWN-SECRET"\n[sandbox_workspace_write]\n'
    "writable_roots = [\n  '/mine',  # Why.\n]\n\n[other]\na = 1",
    ".cursor/hooks.json": '{"version": 1, "hooks": {"stop": [{"command": "say done"}]}}\n',
    ".hermes/config.yaml": "# Mine.\nmodel:\n    api_key:   MY-OWN-SECRET  # Why.\n    stop: ~\nplugins:\n"
    "    enabled:\n        - other\nlist:\n- a\n",
    ".openclaw/openclaw.json": "// Mine.\n{ key: 'MY-OWN-SECRET', plugins: { allow: ['other',], }, }\n",
    ".config/opencode/opencode.jsonc": "{} // Mine.\n",
    ".pi/agent/settings.json": "{}",
}
PARSERS = {".json": json5.loads, ".toml": tomllib.loads, ".yaml": yaml.safe_load}

pytestmark = pytest.mark.slow


def contents(*folders):
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mode)
        for folder in folders
        for path in folder.rglob("*")
        if ".git" not in path.parts
    }


def furnish(folders, save=lambda text: text):
    for folder in folders:
        for name, text in THEIRS.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(save(text).encode())
            (folder / name).chmod(0o600)


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("level", [[], ["--user"]], ids=["project", "user"])
@pytest.mark.parametrize("saved", ["nothing", "plain", "windows"])
def test_install_twice_and_uninstall_leave_everything_as_it_was(bare, home, host, level, saved):
    folders = home, bare.root
    if saved != "nothing":
        furnish(folders, lambda text: text if saved == "plain" else "\ufeff" + text.replace("\n", "\r\n"))
    before = contents(*folders)
    changed = list(map(Path, bare.json("install", host, *level)["changed"]))
    installed = contents(*folders)
    assert {path.parent.name for path in changed} >= {f"pevo-{name}" for name in SKILLS}
    for path in (path for path in changed if path.suffix in PARSERS):
        text = path.read_text("utf-8-sig")
        assert PARSERS[path.suffix](text)
        if path in before:
            old = before[path][0].decode()
            assert all(word in text for word in ("Mine.", "Why.", "say done", "other") if word in old)
            assert installed[path][1] == before[path][1]
    assert bare.json("install", host, *level)["changed"] == [] and contents(*folders) == installed
    assert not any(
        b"MY-OWN-SECRET" in found[0] for found in contents(bare.outside / "the state").values() if found
    )
    bare.ok("uninstall", host, *level)
    assert contents(*folders) == before


@pytest.mark.parametrize(
    ("host", "name", "old", "new"),
    [
        ("claude-code", ".claude/settings.json", '"env":', '"later": 1, "env":'),
        ("codex", ".codex/config.toml", "a = 1", "a = 2"),
        ("hermes", ".hermes/config.yaml", "- a", "- b"),
        ("openclaw", ".openclaw/openclaw.json", "{ key", "{ later: 1, key"),
    ],
)
def test_what_the_user_changed_meanwhile_stays(bare, home, host, name, old, new):
    furnish([home])
    bare.ok("install", host, "--user")
    file, parse = home / name, PARSERS[Path(name).suffix]
    file.write_text(file.read_text().replace(old, new))
    bare.ok("uninstall", host, "--user")
    assert parse(file.read_text()) == parse(THEIRS[name].replace(old, new)) and "Mine." in file.read_text()


def test_update_follows_a_moved_python_even_without_its_records(bare, home, monkeypatch):
    furnish([bare.root])
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/gone/python")
        bare.ok("install", "claude-code")
    settings = bare.root / ".claude/settings.local.json"
    stale = json5.loads(settings.read_text())["hooks"]["Stop"][1]["hooks"][0]["command"]
    assert subprocess.run(stale, shell=True, capture_output=True).returncode == 0
    result = bare.run("doctor")
    assert result.code == 1 and "Fix: pevo install claude-code" in result.out
    shutil.rmtree(bare.outside / "the state/installs")
    assert "--force" in bare.refused("update")
    bare.ok("update", "--force")
    assert (
        "/gone/" not in settings.read_text() and len(json5.loads(settings.read_text())["hooks"]["Stop"]) == 2
    )


def test_an_edited_skill_is_neither_replaced_nor_removed_unasked_and_a_link_stays_one(bare, home):
    (dotfile := bare.outside / "dotfile.json").write_text("{}\n")
    (home / ".claude").mkdir()
    (link := home / ".claude/settings.json").symlink_to(dotfile)
    bare.ok("install", "Claude", "--user")
    (skill := home / ".claude/skills/pevo-ship/SKILL.md").write_text("My way.")
    assert str(skill) in bare.refused("update") and "SessionStart" in dotfile.read_text()
    assert bare.json("uninstall", "claude-code", "--user")["kept"] == [str(skill)]
    assert (skill.read_text(), link.is_symlink(), dotfile.read_text()) == ("My way.", True, "{}\n")


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("claude-code", ".claude/settings.json", b'{"hooks": ', "cannot be read"),
        ("claude-code", ".claude/settings.json", b'{"hooks": []}', "`hooks` is not a table"),
        ("cursor", ".cursor/hooks.json", b"[]", "does not hold a table"),
        ("codex", ".codex/config.toml", "a = 1".encode("utf-16"), "not UTF-8"),
        ("codex", ".codex/config.toml", b"a = 1\na = 2", "cannot be read"),
        ("hermes", ".hermes/config.yaml", b"key: MY-OWN-SECRET: [\n", "near line 1"),
    ],
)
def test_broken_settings_are_named_and_nothing_is_written(bare, home, host, name, text, cause):
    (home / name).parent.mkdir()
    (home / name).write_bytes(text)
    before, message = contents(home), bare.refused("install", host, "--user")
    assert cause in message and name in message and "SECRET" not in message and contents(home) == before


def test_bad_requests(bare, home, monkeypatch):
    assert "choose one of claude-code" in bare.refused("install", "emacs")
    assert "pevo install HOST" in bare.refused("doctor")
    assert "only for Codex" in bare.refused("install", "pi", "--trust")
    monkeypatch.chdir(home)
    assert "--user" in bare.refused("install", "codex")
    bare.ok("install", "codex", "--user")


def test_doctor_warns_without_a_server_and_fails_with_one_that_is_down(offline, home, monkeypatch):
    offline.ok("install", "cursor")
    states = {one["check"]: one["state"] for one in offline.json("doctor")[0]["findings"]}
    assert states == {"host": "warning", "files": "ok", "hook": "ok", "prefect": "warning"}
    offline.ok("register", "--remove")
    monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{free_port()}/api")
    result = offline.run("doctor")
    assert result.code == 1 and "Fix: pevo register" in result.out and "cannot be used" in result.out


def test_cursors_hooks_are_answered_as_its_documentation_says(offline, home):
    offline.ok("install", "cursor")
    hooks = json.loads((offline.root / ".cursor/hooks.json").read_text())["hooks"]
    for event, key in (("postToolUse", "additional_context"), ("stop", "followup_message")):
        offline.ok("direct", f"AT-{event}")
        said = {"hook_event_name": event, "conversation_id": "c", "workspace_roots": [str(offline.root)]}
        answer = subprocess.check_output(
            hooks[event][0]["command"], shell=True, input=json.dumps(said), text=True, cwd=os.sep
        )
        assert f"AT-{event}" in json.loads(answer)[key]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "",
            "# Only this",
            "a: |\n  text\n",
            "plugins:",
            "plugins: {}",
            "plugins:\n  enabled:\nb: 1\n",
            "{a: 1}",
        ),
        *("plugins:\n  enabled: []\n", "plugins: {enabled: [a]}", "plugins:\n    disabled:\n    - a # Why\n"),
    ],
)
def test_any_yaml_gains_the_entry_and_loses_it_again(text):
    path, entry = Path("any.yaml"), Entry(("plugins", "enabled"), "ours")
    merged, done = merge(path, text, [entry])
    assert "ours" in yaml.safe_load(merged)["plugins"]["enabled"] and unmerge(path, merged, done) == text
    later = unmerge(path, f"# Later\n{merged}", done)
    assert "ours" not in later and later.count("#") == text.count("#") + 1
    assert all(word in str(yaml.safe_load(later)) for word in ("text", "disabled", "b") if f"{word}:" in text)


KEYS = st.sampled_from(["hooks", "Stop", "a", "}", "//"])
VALUES = st.recursive(
    st.sampled_from([1, "a, ]", "/* b", True]),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)


@given(
    st.dictionaries(KEYS, VALUES),
    st.lists(VALUES, max_size=2),
    st.sampled_from([None, 1, "\t"]),
    st.booleans(),
)
def test_any_json_gains_the_entry_and_loses_it_again(others, members, indent, loose):
    path, data = Path("any.json"), {**others, "mine": {"list": members}}
    text = json5.dumps(data, indent=indent, quote_keys=not loose, trailing_commas=loose)
    text = text.replace("\n", " // ], {\n") if loose else text
    merged, done = merge(path, text, [Entry(("mine", "list"), "ours"), Entry(("new", "key"), 2, "own")])
    assert json5.loads(merged) == {**data, "mine": {"list": [*members, "ours"]}, "new": {"key": 2}}
    assert loose or json.loads(merged)
    assert unmerge(path, merged, done) == text
    later = unmerge(path, f"// Later.\n{merged}", done)
    assert json5.loads(later) == data and later.count("// ") == text.count("// ") + 1
