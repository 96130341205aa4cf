"""`pevo compare`, which needs no study and no server."""

import json

import pytest

GO = """\
    . ./costs; echo >> "$OUT/count"; n=$(wc -l < "$OUT/count")
    echo "BenchmarkParse-2  1000  $((PARSE + n * 7 % 5)) ns/op"
    echo "BenchmarkDump/a|b-2  1000  $((DUMP + n * 3 % 5)) ns/op"
"""
FLAGS = ("--benchmark", "sh bench.sh", "--goal", "min")


@pytest.fixture
def history(bare, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL")
    bare.commit({"bench.sh": GO, "costs": "PARSE=2000 DUMP=2000"})
    return bare


def compared(project, costs, *flags):
    project.commit({"costs": costs})
    return project.run("compare", "HEAD~", "HEAD", *FLAGS, *flags)


@pytest.mark.parametrize(
    ("costs", "outcomes", "code"),
    [
        ("PARSE=1000 DUMP=2000", ["better", "better", "same"], 0),
        ("PARSE=2400 DUMP=2000", ["worse", "worse", "same"], 3),
        ("PARSE=2000 DUMP=2000 # a comment", ["same", "same", "same"], 0),
        ("PARSE=1000 DUMP=2200", ["better", "better", "worse"], 3),
    ],
)
def test_each_case_gets_an_outcome_and_a_regression_fails(history, costs, outcomes, code):
    result = compared(history, costs, "--json")
    found = json.loads(result.out)
    rows = [found, *found["cases"]]
    assert ([row["outcome"] for row in rows], result.code) == (outcomes, code)
    assert all(row["low"] <= row["gain"] <= row["high"] < 1 for row in rows)


def test_too_few_runs_are_inconclusive(history):
    result = compared(history, "PARSE=1000 DUMP=1000", "--max-repeats", 3)
    assert result.code == 0 and "HEAD could not be told from HEAD~." in result.out


def test_markdown_is_a_table_in_which_names_stay_text(history):
    lines = compared(history, "PARSE=1000 DUMP=2000", "--markdown").out.splitlines()
    assert lines[0] == "### HEAD is better than HEAD\\~."
    rows = [line for line in lines if line.startswith("|")]
    assert len(rows) == 5 and {row.replace("\\|", "").count("|") for row in rows} == {7}


def test_it_uses_the_studys_settings_and_leaves_nothing_behind(history):
    history.init()
    history.commit({"solution.py": "COST = 90\n"})
    history.write({"solution.py": "COST = 1\n"})

    def state():
        return history.git("status", "--porcelain", "--ignored"), history.git("for-each-ref")

    before, found = state(), history.json("compare", "main~", "main")
    assert (found["outcome"], found["old_score"], found["new_score"]) == ("better", 100, 90)
    assert state() == before and not list(history.outside.glob("the cache/compare-*"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["HEAD", "nowhere", *FLAGS], "'nowhere' names no commit"),
        (["HEAD~", "HEAD", *FLAGS], "The old commit could not be measured"),
        (["HEAD", "HEAD~", *FLAGS], "The new commit could not be measured"),
        (["HEAD", "HEAD", "--benchmark", "true"], "--goal is missing"),
        (["HEAD", "HEAD", *FLAGS, "--format", "xml"], "--format cannot be"),
        (["HEAD", "HEAD", *FLAGS, "--pairing", "both"], "pairing"),
    ],
)
def test_bad_input_is_refused_with_its_cause(history, words, cause):
    assert cause in history.refused("compare", *words)


def test_bisect_names_the_commit_that_made_it_worse_and_skips_one_that_is_broken(history):
    good = history.git("rev-parse", "HEAD").strip()
    commits = []
    for costs in ("PARSE=2010", "exit 1; PARSE=2010", "PARSE=2020", "PARSE=4000", "PARSE=4010", "PARSE=4020"):
        history.commit({"costs": f"{costs} DUMP=2000"})
        commits.append(history.git("rev-parse", "HEAD").strip())
    result = history.run("compare", good, "HEAD", *FLAGS, "--bisect", "--max-repeats", 12, "--json")
    found = json.loads(result.out)["bisect"]
    assert (result.code, found["commit"], found["unmeasured"]) == (3, commits[3], []) and found["share"] > 0.9
    assert "must be an ancestor" in history.refused("compare", "HEAD", good, *FLAGS, "--bisect")


@pytest.mark.slow
def test_bisect_shows_the_function_that_grew(history, monkeypatch):
    monkeypatch.setattr("prefect_evo.evaluation.profile.MOST_RUNS", 1)
    code = "def spin(n):\n    for _ in range(n): pass\n\ndef check(n):\n    for _ in range({}): pass\n"
    script = (
        "import lib\nlib.spin(8_000_000)\nlib.check(8_000_000)\nprint(len(open('lib.py').read()), 'ms')\n"
    )
    history.commit({"lib.py": code.format(1), "run.py": script})
    history.commit({"lib.py": code.format("n + n + n")})
    said = history.run(
        "compare", "HEAD~", "HEAD", "--benchmark", "python run.py", "--goal", "min", "--bisect"
    ).out
    assert "made it worse, by 100% of the loss" in said
    assert said.partition("before  after  function\n")[2].splitlines()[0].endswith("check (lib.py)")
