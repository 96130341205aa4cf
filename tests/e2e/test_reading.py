"""What a benchmark prints, from `pevo init` to the verdict."""

import json
import sqlite3

import pytest
from support import benchmark_output as tools


def study(project, text, *flags, goal="min"):
    project.commit({"out.txt": text})
    project.init("--edit", "out.txt", "--no-check", *flags, benchmark="cat {target}", goal=goal, gate=None)


def verdict_on(project, text):
    (project.outside / "next").write_text(text)
    return project.verdict(project.new('cp "$OUT/next" out.txt')["id"])


GO = "BenchmarkParse-2 \t 10000\t {} ns/op\t {} B/op\t 3 allocs/op\n"
CARGO = "test parse_big ... bench: {} ns/iter (+/- 12)\n"
TABLE = "Name (time in {})   Min   Max\n----------------\ntest_work   {}   {}\n"


@pytest.mark.parametrize(
    ("metric", "goal", "before", "after", "outcome", "score"),
    [
        ("ns/op", "min", GO.format(104523, 512), GO.format(204523, 8), "worse", 204523),
        ("parse_big", "min", CARGO.format("1,234,567"), CARGO.format("987,654"), "better", 987654),
        (
            "time_keys",
            "min",
            "Suite.time_keys   12.3±0.2μs\n",
            "Suite.time_keys   1.1±0.1ms\n",
            "worse",
            1100,
        ),
        ("test_work", "min", TABLE.format("us", 600.0, 720.0), TABLE.format("ms", 2.0, 2.4), "worse", 2000),
        ("rate", "max", "rate: 1.2 Mops/s\n", "rate: 900.0 Kops/s\n", "worse", 0.9),
        ("time", "min", "time: 55.2s\n", "time: 1m3.5s\n", "worse", 63.5),
        ("time", "min", "time: 55.2s\n", "time: 3 apples\n", "no_score", None),
    ],
)
def test_a_figure_is_compared_in_the_baselines_unit(bare, metric, goal, before, after, outcome, score):
    study(bare, before, "--metric", metric, goal=goal)
    verdict = verdict_on(bare, after)
    assert (verdict["outcome"], verdict["score"]) == (outcome, score)


@pytest.mark.parametrize("limit", ["memory <= 512", "memory <= 0.512 GB"])
def test_a_limit_has_a_unit(bare, limit):
    study(bare, "memory: 480 MB\n100\n", "--limit", limit)
    assert "memory is 1900 MB, past" in verdict_on(bare, "memory: 1.9 GB\n90\n")["reason"]
    assert "converts to" in verdict_on(bare, "memory: 2\n90\n")["reason"]
    assert verdict_on(bare, "memory: 9000 kB\n90\n")["outcome"] == "better"


def test_what_was_read_is_shown_and_its_unit_reaches_everyone(bare):
    study(bare, tools.criterion_text({"parse": 400, "write": 100}, "us"))
    checked = bare.run("check", "--json")
    assert (json.loads(checked.out)["unit"], json.loads(checked.out)["tasks"]) == (
        "µs",
        {"parse": 400, "write": 100},
    )
    for said in (
        "scores 200 µs, read from the criterion results",
        "mean of: parse 400 µs, write 100 µs",
        "parse time: [",
    ):
        assert said in checked.err
    win = verdict_on(bare, tools.criterion_text({"parse": 0.05, "write": 0.2}, "ms"))
    assert (win["outcome"], win["caveats"][:1]) == (
        "held",
        ["the case write got 100% worse (100 µs to 200 µs)"],
    )
    bare.ok("accept", win["id"])
    for command in ("status", "report", "scratchpad", "show", "tree"):
        assert "100 µs" in bare.ok(command).out
    assert "the case write got 100% worse" in bare.ok("ship", "--as-is").out


def test_a_goal_that_contradicts_the_format_is_refused(bare):
    study(bare, tools.benchmark_js_text({"parse": 400}, "us"))
    message = bare.refused("new")
    assert "ops/s, of which higher is better" in message and "pevo config set goal max" in message


def test_a_baseline_of_zero_gets_a_warning(bare):
    study(bare, "0\n")
    assert "Warning: The baseline scores exactly zero" in bare.ok("new").err


MALFORMED = [
    '{"score": 1, "x": ' + "1" * 5000 + "}",
    "[" * 100_000,
    '{"score": 1, "tasks": {"a": [1]}}',
    '{"score": {"a": 1}}',
    '{"score": 1e999}',
    "\0",
]


def test_a_malformed_result_fails_its_experiment_alone(bare):
    bare.commit({"out.txt": '{"score": 100}'})
    bare.init("--edit", "out.txt", "--no-check", benchmark='cp {target} "$EVO_RESULT_PATH"', gate=None)
    assert {verdict_on(bare, text)["outcome"] for text in MALFORMED} == {"no_score"}
    odd = '{"score": 9, "tasks": {"\\ud800": 1}, "tasks_meta": 3, '
    odd += '"artifacts": {"a": "\\u0000", "b": "\\ud800"}}'
    assert verdict_on(bare, odd)["outcome"] == "better"


def test_figures_too_large_to_compare_fail_their_experiment_alone(bare):
    study(bare, "100\n", "--noise", "noisy")
    assert verdict_on(bare, "-1.7e308\n")["reason"] == "its figures are too large to compare"
    assert bare.json("status")["best"]["id"] == "baseline"


@pytest.mark.parametrize(("stored", "epoch"), [(104523, 1), (512, 2)])
def test_a_study_of_an_earlier_release_keeps_its_epoch_unless_it_was_misread(bare, stored, epoch):
    study(bare, GO.format(104523, 512), "--metric", "ns/op")
    bare.ok("new")
    shape = {"source": "the figure ns/op", "unit": "", "mentions": 1, "tasks": [], "directions": {}}
    with sqlite3.connect(bare.root / ".git/pevo/store.sqlite") as db:
        db.execute(
            "UPDATE epochs SET calibration = json_set(calibration, '$.benchmark.shape', json(?))",
            [json.dumps(shape)],
        )
        db.execute("UPDATE measurements SET score = ?", [stored])
    said = bare.ok("new").err
    assert ("cannot be trusted: the baseline's score was read as 512, but is 104523 ns/op" in said) == (
        epoch == 2
    )
    verdict = verdict_on(bare, GO.format(90000, 512))
    assert (verdict["epoch"], verdict["outcome"]) == (epoch, "better")
