import json
import tempfile

import pytest

from prefect_evo.coding_agents.markers import Range, find_constants, with_values
from prefect_evo.errors import PevoError


@pytest.mark.parametrize(
    ("line", "space", "value", "rewritten"),
    [
        ("size = 8  # pevo-tune: 1..64", Range(1, 64, True, False, None), 16, "size = 16"),
        ("lr: 1e-3 # PEVO-TUNE: 1e-5 .. 1e-1 LOG", Range(1e-5, 0.1, False, True, None), 2e-5, "lr: 2.0e-05"),
        (
            "float w2 = -0.5f; /* pevo-tune: -1..1 */",
            Range(-1, 1, False, False, None),
            0.25,
            "float w2 = 0.25f;",
        ),
        ("f(3, x-10)  // pevo-tune: 0..100 step 5", Range(0, 100, True, False, 5), 15, "f(3, x-15)"),
        ("n = 10_000  # pevo-tune: 1_000..50_000", Range(1000, 50000, True, False, None), 2000, "n = 2000"),
        ('mode = "a|b"  # pevo-tune: "a|b" | "c"', ('"a|b"', '"c"'), '"c"', 'mode = "c"'),
        ("Be brief. <!-- pevo-tune: brief | thorough -->", ("brief", "thorough"), "thorough", "Be thorough."),
        ("Be brief, or x.y <!-- pevo-tune: brief | y -->", ("brief", "y"), "y", "Be y, or x.y"),
    ],
)
def test_a_marked_constant_is_found_and_rewritten(line, space, value, rewritten):
    content = b"\xef\xbb\xbf# caf\xe9\r\n" + line.encode() + b"\r\n"
    (constant,) = find_constants("file", content)
    assert constant.space == space
    result = with_values("file", content, {constant.key: value})
    assert result.startswith(b"\xef\xbb\xbf# caf\xe9\r\n" + rewritten.encode()) and result.endswith(b"\r\n")
    assert [(again.key, again.value) for again in find_constants("file", result)] == [(constant.key, value)]


@pytest.mark.parametrize(
    "line",
    [
        "x = 1 # pevo-tune: 1-9",
        "x = y # pevo-tune: 1..9",
        "x = 1 # pevo-tune: 9..1",
        "x = 1 # pevo-tune: 0..9 log",
        "x = c # pevo-tune: a | b",
    ],
)
def test_a_bad_marker_names_its_line(line):
    with pytest.raises(PevoError, match=r"config\.py:2 "):
        find_constants("config.py", f"\n{line}\n".encode())


def test_the_tuner_is_the_default_and_says_how_to_mark_a_constant(project):
    project.init()
    assert "pevo-tune: 1..64" in project.refused("optimize")


def test_the_tuner_closes_in_on_an_optimum_across_restarts(project):
    code = "X = 0.0  # pevo-tune: -10..10\nMODE = 'a'  # pevo-tune: 'a' | 'b'\n"
    code += "COST = (X - 3) ** 2 + (MODE == 'a')\n"
    project.commit({"solution.py": code})
    project.init(gate=None)
    for _ in range(2):
        summary = project.json("optimize", "--experiments", 15, "--parallel", 1, "--seed", 1, "--stall", 0)
    scores = [one["score"] for one in summary["experiments"]]
    assert summary["best"]["score"] < 0.5 and len(set(scores)) == 30
    assert sorted(scores[-10:])[5] < sorted(scores[:7])[3]


def test_the_tuner_tries_each_setting_once(project):
    project.commit({"solution.py": "COST = 3  # pevo-tune: 1..4\n"})
    project.init(gate=None)
    tried = project.json("optimize", "--experiments", 5, "--parallel", 3)["experiments"]
    assert sorted(one["score"] for one in tried if one["score"]) == [1, 2, 4]


@pytest.mark.slow
def test_the_demo_ends_on_a_gain_and_its_diff(project, server, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(project.outside))
    summary = json.loads(project.ok("demo", "--json").out)
    assert summary["headline"]["gain"] > 0 and "+++ b/archive.py" in summary["diff"]
    lucky, cheat, changed, real = summary["prepared"]["experiments"]
    assert (cheat["outcome"], changed["outcome"]) == ("out_of_scope", "behaviour_changed")
    assert all(one["hypothesis"].startswith("Prepared edit") for one in (lucky, cheat, changed, real))
    assert lucky["score"] and real["score"], "both were timed; the verdicts on timings are a benchmark's"
