"""The size of a change, and the front of gain against it."""

import pytest
from support.project import shell
from support.sources import committed, started

from prefect_evo.change_size import changed_lines
from prefect_evo.outcome import Outcome
from prefect_evo.repo.git import Repo
from prefect_evo.report.front import size_front
from prefect_evo.study.records import CHANGED_LINES
from prefect_evo.tokens import differ_only_in_comments


@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        ("true", 0),
        ("sed -i s/100/90/ solution.py; seq 3 > 'a b.py'", 5),
        ("rm solution.py", 5),
        ("mv solution.py other.py", 1),
        ("mv solution.py tests/moved.py", 1),
        ("seq 9 > tests/test_more.py; seq 9 > CHANGELOG.md; mkdir changelog.d; seq 9 > changelog.d/1.fix", 0),
        ("seq 4 > changelog.py; seq 3 > history.csv", 7),
        (r"printf 'a\0b' > table.bin", 50),
    ],
)
def test_changed_lines_leave_out_tests_and_changelogs(bare, edit, lines):
    repo = Repo.at(bare.root)
    old = repo.head()
    shell(edit, bare.root)
    bare.git("add", "-A")
    assert changed_lines(repo, old, bare.git("write-tree").strip()) == lines


def test_the_front_has_the_kept_wins_that_none_beats_on_gain_and_lines(bare):
    with started(bare) as run:
        study = run.context.study
        assert size_front(study) == []

        def win(score, lines, outcome=Outcome.BETTER, **fields):
            edit = committed(run.context, "\n".join([f"SCORE={score}"] * lines))
            return study.finish(edit, outcome, "", normalized_score=score, **fields).id

        win(50, 30)
        large, small = win(50, 20), win(90, 2)
        middle = win(70, 40, figures={CHANGED_LINES: 8})
        win(80, 8)
        win(95, 2)
        win(10, 1, Outcome.HELD)
        win(20, 1, tree="1" * 40)
        front = [(one.experiment.id, one.lines, one.gain) for one in size_front(study)]
    assert front == [(small, 2, 10), (middle, 8, 30), (large, 20, 50)]


@pytest.mark.parametrize(
    ("path", "old", "new", "is_same"),
    [
        ("a.py", "if a:\n    b()\n", "if a:\n    # Why; and how.\n\n    b()\n", True),
        ("a.c", "f();\n", "/* Why. */\n// And how.\nf();\n", True),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", False),
        ("a.py", "a = f('''\n''')\n", "a = f('''\n# More.\n''')\n", False),
        ("a.pyx", "a = 1\n", "# cython: boundscheck=True\na = 1\n", False),
        ("a.c", "while (f());\ng();\n", "while (f())\ng();\n", False),
        ("a.c", "f();\n", "# define f g\nf();\n", False),
        ("a.py", "a = b // c\n", "a = b // c  # Why.\r\n", True),
        ("a.py", "a = b // c\n", "a = b // d\n", False),
        ("a.py", "a = 'b # c'\n", "a = 'b # d'\n", False),
        ("a.js", "f();\n", "f(); /* Why. */\n", True),
        ("a.js", "a =\nf();\n", "a = /* @__PURE__ */\nf();\n", False),
        ("a.rb", "a = 'b'\n", "# frozen_string_literal: true\na = 'b'\n", False),
        ("a.go", '// int a = 1;\nimport "C"\n', '// int a = 2;\nimport "C"\n', False),
        ("a.go", "func f() {}\n", "//go:noinline\nfunc f() {}\n", False),
    ],
)
def test_a_comment_alone_is_the_same_code(path, old, new, is_same):
    assert differ_only_in_comments(path, old.encode(), new.encode()) is is_same
