"""Mistakes get the cause and the fix. None of these needs Prefect."""

import subprocess
import sys

import pytest
from support.project import git

from prefect_evo.config.load import load_config

CLEAN = 'benchmark = "python bench.py"\ngoal = "min"\nedit = ["solution.py"]\n\n[search]\ntime_limit = 60\n'


@pytest.mark.parametrize(
    ("text", "cause", "fix"),
    [
        (CLEAN.replace("benchmark", "benchmrak"), "Unknown key `benchmrak`", "did you mean `benchmark`"),
        (CLEAN + "timeout = 5", "`search.timeout`", "above the first [table]"),
        ("parallel = 2\n" + CLEAN, "`parallel`", "under [search]"),
        (CLEAN.replace('"min"', '"fast"'), "`goal`", "'min' or 'max'"),
        (CLEAN.replace('"min"', "min"), "line 2", "quotes"),
        (CLEAN.replace("solution.py", "../x"), "`edit`", "inside the repository"),
        (CLEAN + "parallel = 0", "`search.parallel`", "give 1 or more"),
        ('link = ["data"]\n' + CLEAN, "data does not exist", "create it"),
        ("", "`benchmark` is missing", "add a line"),
        ("#" * 1_000_001, "larger than 1 MB", "scripts"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_the_settings(bare, text, cause, fix):
    (bare.root / "pevo.toml").write_text(text)
    said = bare.refused("optimize").partition("\nFix: ")
    assert cause in said[0] and fix in said[2]


def test_settings_as_people_save_them_read_the_same(bare):
    path = bare.root / "pevo.toml"
    path.write_text(CLEAN)
    clean = load_config(bare.root)
    typed = 'Benchmark = "python bench.py"\n\nGOAL = "Minimize"\nedit = ["./solution.py", ""]\n'
    typed += '[Search]\ntime-limit = "1m"'
    path.write_text(typed, encoding="utf-8-sig", newline="\r\n")
    assert load_config(bare.root) == clean
    path.write_text(CLEAN, encoding="utf-16")
    assert "not UTF-8" in bare.refused("optimize")


def test_init_keeps_comments_and_takes_any_text_as_text(bare):
    (bare.root / "pevo.toml").write_text("# Mine\n" + CLEAN)
    objective = 'Say "hi"\n[search] \\ {{ x }} $(date)'
    bare.ok("init", "--objective", objective, "--gate", "a", "--gate-after", "b", "--agent", "tuner")
    config = load_config(bare.root)
    assert (config.objective, config.search.time_limit, config.search.agent) == (objective, 60, "tuner")
    assert [(gate.command, gate.phase) for gate in config.gates] == [("a", "before"), ("b", "after")]
    assert (bare.root / "pevo.toml").read_text().startswith("# Mine\n")


def test_init_with_a_bad_flag_writes_nothing(bare):
    assert "--goal is missing" in bare.refused("init", "--benchmark", "true")
    assert "`timeout`" in bare.refused("init", "--benchmark", "true", "--goal", "min", "--timeout", "soon")
    assert "pevo init" in bare.refused("optimize")


def test_no_repository_and_no_commit(bare, monkeypatch):
    folder = bare.outside / "plain"
    folder.mkdir()
    monkeypatch.chdir(folder)
    init = ("init", "--benchmark", "true", "--goal", "min")
    assert "git init" in bare.refused(*init)
    git("init", "-q", cwd=folder)
    assert "no commit yet" in bare.refused(*init)


@pytest.mark.parametrize("path", ["solution.py", "new_bench.py"])
def test_uncommitted_work_that_matters_is_refused(bare, path):
    bare.init(benchmark="python bench.py || python new_bench.py")
    bare.write({path: "COST = 1"})
    message = bare.refused("optimize")
    assert f"uncommitted changes in {path}" in message and "--allow-dirty" in message
    checked = bare.json("check", "--allow-dirty")
    assert checked["score"] == 100 and path in checked["warnings"][0]


def test_a_benchmark_without_a_score_shows_the_end_of_its_output(bare):
    bare.init(benchmark="echo all done")
    said = bare.refused("check").partition("\nFix: ")
    assert "gave no score" in said[0] and "all done" in said[0] and "--metric" in said[2]


def test_wall_time_is_a_noisy_score(bare):
    bare.init("--metric", "wall-time")
    checked = bare.json("check")
    assert checked["noisy"] and checked["score"] > 0 and checked["spread"] > 0


def test_commands_that_read_load_neither_prefect_nor_pydantic(bare):
    bare.init("--noise", "noisy")
    bare.ok("new")
    probe = "import sys; from prefect_evo.cli import main; main(['status']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "sqlite3" in loaded and not {"prefect", "pydantic", "scipy"} & set(loaded)


def test_a_machine_without_git_is_told_so(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(project.outside))
        assert "git is not on the PATH" in project.refused("status")
