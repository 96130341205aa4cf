"""Lines have a price: the simpler of two equal changes wins, and a large one for a small gain is held."""

import pytest
from support.sources import FILES, started

from prefect_evo.change_size import size_of
from prefect_evo.findings import State, having
from prefect_evo.repo.git import Repo
from prefect_evo.search.strategies import candidates
from prefect_evo.search.verdict import admit, give_verdict
from prefect_evo.steering.holding import accept

START = FILES["code.sh"]
SPEED = ("--score-kind", "speed")
# A wobble of up to 0.4% that does not draw on chance, and is the same for no two runs in a row.
WOBBLE = """echo >> "$OUT/count"; N=$(wc -l < "$OUT/count")
SCORE=$(awk "BEGIN { print $SCORE * (1 + ($N * $N * 37 % 101) / 25000) }")"""


def padding(lines, name="UNUSED"):
    return "".join(f"{name}_{number}={number}\n" for number in range(lines))


def version(context, code, parent=None, **options):
    """The verdict on an edit that has this code below the baseline's first line."""
    study, repo = context.study, context.study.repo
    parent = parent or study.find("baseline")
    blob = repo.blob(f"{START}{code}\n".encode())
    edit = study.create(parent, run=context.run)
    edit = study.attach_commit(edit, repo.with_entries(parent.tree, {"code.sh": ("100644", blob)}))
    edit = admit(context, edit)
    return give_verdict(context, edit, context.executor.evaluate(context.request(edit)), None, **options)


def test_a_simpler_edit_with_the_same_score_is_kept_and_is_the_best(bare):
    with started(bare) as run:
        context, study = run.context, run.context.study
        first = version(context, f"{padding(20)}SCORE=50")
        assert version(context, "SCORE=51", first).outcome == "worse"
        assert version(context, f"{padding(19)}SCORE=50", first).outcome == "tie"
        assert version(context, "SCORE=50 HELD=101", first).outcome == "holdout_failed"
        simpler = version(context, "SCORE=50", first)
        assert simpler.reason.startswith(
            f"as good as {first.id} and simpler, with 1 changed line in place of 21"
        )
        assert study.best().id == study.best(extendable=True).id == candidates(study)[0].id == simpler.id
        assert version(context, "# nothing").outcome == "tie"


def test_deleting_comments_and_joining_lines_win_nothing(bare):
    with started(bare) as run:
        first = version(run.context, "# Why.\n\n" * 5 + f"{padding(10)}SCORE=50")
        for code in (padding(10), padding(10).replace("\n", "; ")):
            assert version(run.context, f"{code}SCORE=50", first).outcome == "tie"
        assert version(run.context, f"{padding(10)}\nSCORE=50").status == "kept"
        assert run.context.study.best().id == first.id


@pytest.mark.parametrize(
    ("path", "full", "stripped"),
    [
        (
            "a.py",
            'def f(a):\n    """Why\n    so."""\n\n    b = a  # Why.\n    return b\n',
            "def f(a): b = a; return b",
        ),
        ("a.c", "/* Why\n * so. */\nint f() {\n  return 1; // Why.\n}\n", "int f() { return 1; }"),
        ("a.lua", "-- Why.\nreturn 1\n", "return 1"),
    ],
)
def test_the_size_of_code_leaves_out_its_comments_and_its_layout(bare, path, full, stripped):
    repo = Repo.at(bare.root)
    trees = (
        repo.with_entries("HEAD", {path: ("100644", repo.blob(one.encode()))}) for one in (full, stripped)
    )
    long, short = (size_of(repo, repo.head(), tree) for tree in trees)
    assert long.code == short.code > 0 and long.lines > short.lines


def test_a_tie_break_comes_before_size(bare):
    with started(bare, "--tie-break", "memory:min") as run:
        first = version(run.context, f"{padding(20)}SCORE=50 MEMORY=5")
        assert version(run.context, "SCORE=50 MEMORY=6", first).outcome == "tie"
        assert version(run.context, "SCORE=50 MEMORY=7").status == "kept"
        assert run.context.study.best().id == first.id


@pytest.mark.parametrize("sizes", [(20, 0), (0, 20)])
@pytest.mark.parametrize(("wobble", "behind"), [("", 50), (WOBBLE, 50.3)])
def test_of_two_siblings_that_are_as_good_the_smaller_is_the_best(bare, monkeypatch, sizes, wobble, behind):
    monkeypatch.setenv("IN_BENCH", wobble)
    with started(bare, *SPEED) as run:
        wins = {
            size: version(run.context, f"{padding(size)}SCORE={50 if size else behind}") for size in sizes
        }
        assert [win.id for win in run.context.study.wins(run.context.study.epoch())] == [
            wins[0].id,
            wins[20].id,
        ]


def test_losses_do_not_add_up_over_a_chain_of_simplifications(bare, monkeypatch):
    monkeypatch.setenv("IN_BENCH", WOBBLE)
    with started(bare, *SPEED, "--min-gain", "4%") as run:
        first = version(run.context, f"{padding(30)}SCORE=50")
        second = version(run.context, f"{padding(20)}SCORE=50.55", first)
        third = version(run.context, f"{padding(10)}SCORE=51.1", second)
        assert (second.status, second.normalized_score) == ("kept", first.normalized_score)
        assert third.status == "discarded" and f"must also match {first.id}" in third.reason
        assert version(run.context, "SCORE=50.2", second).id == run.context.study.best().id


@pytest.mark.parametrize(
    ("lines", "score", "flags", "status"),
    [
        (117, 92.25, SPEED, "held"),
        (20, 33, SPEED, "kept"),
        (172, 58.8, SPEED, "kept"),
        (5, 98, SPEED, "kept"),
        (117, 92.25, (*SPEED, "--line-allowance", 100), "kept"),
        (117, 92.25, (), "kept"),
    ],
)
def test_a_large_edit_for_a_small_gain_is_held(bare, lines, score, flags, status):
    with started(bare, *flags) as run:
        assert version(run.context, f"{padding(lines - 1)}SCORE={score}").status == status


def test_an_edit_that_mostly_deletes_is_cheap(bare, monkeypatch):
    monkeypatch.setitem(FILES, "code.sh", START + padding(200, "OLD"))
    with started(bare, *SPEED) as run:
        assert version(run.context, f"{padding(50)}SCORE=98").status == "kept"


def test_a_step_and_the_whole_change_must_each_be_worth_their_lines(bare):
    with started(bare, *SPEED) as run:
        context, study = run.context, run.context.study
        large = version(context, f"{padding(117)}SCORE=27.6", version(context, "SCORE=30"))
        (price,) = having(State.HELD, large.findings)
        assert price.text == (
            "it changes 118 lines, where exp-0001 changes 1, for a gain of 8% over exp-0001, "
            "which is worth about 81 lines"
        )
        assert version(context, f"{padding(117)}SCORE=27", large).status == "held"
        assert version(context, f"{padding(10)}SCORE=27.6", large).status == "kept"
        assert accept(study, large.id) == [large.id, "exp-0003"]

        small = version(context, f"{padding(40, 'A')}SCORE=98")
        more = version(context, f"{padding(130, 'A')}SCORE=96", small, repair=True)
        assert (small.status, more.phase, more.outcome) == ("kept", "repairing", "held")


def test_many_steps_that_are_each_worth_their_lines_can_add_up_to_too_many(bare):
    with started(bare, *SPEED) as run:
        first = version(run.context, f"{padding(40)}SCORE=98")
        second = version(run.context, f"{padding(80)}SCORE=96", first)
        assert first.status == "kept" and "over baseline" in having(State.HELD, second.findings)[0].text
