"""The digits of a figure, the names of failed tests, and the lines of `pevo tree`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefect_evo.cli.reading import tree_art
from prefect_evo.evaluation.suites import failed_tests
from prefect_evo.report.format import from_to


@pytest.mark.parametrize(
    ("before", "after", "text"),
    [
        (100, 76.21345, "from 100 to 76.2134"),
        (1000.04, 1000.049, "from 1000.04 to 1000.049"),
        (1234567.1, 1234567.2, "from 1234567.1 to 1234567.2"),
        (0.99999991, 0.99999995, "from 0.99999991 to 0.99999995"),
        (-2e-9, -2.0000003e-9, "from -2e-09 to -2.0000003e-09"),
        (0.35, 0.35 + 1e-16, "from 0.35 to 0.35"),
    ],
)
def test_a_change_gets_the_digits_that_show_it(before, after, text):
    assert from_to(before, after, "") == text


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ("FAILED tests/test_a.py::test_b - assert [1] == [2]", "tests/test_a.py::test_b"),
        (
            "\x1b[31mFAILED\x1b[0m tests/test_a.py::test_b[two words] - boom",
            "tests/test_a.py::test_b[two words]",
        ),
        ("ERROR tests/test_a.py - ImportError", "tests/test_a.py"),
        ("FAIL: test_b (a.B.test_b)", "test_b (a.B.test_b)"),
        ("    --- FAIL: TestParse/empty (0.00s)", "TestParse/empty"),
        ("test parse::empty ... FAILED", "parse::empty"),
        ("not ok 3 - sorts an empty list", "sorts an empty list"),
    ],
)
def test_a_failed_test_is_named(output, name):
    assert failed_tests(f"collected 3 items\n{output}\n{output}\n1 failed") == [name]


def test_the_path_to_the_best_stays_in_one_column():
    parents = {"base": None, "a": "base", "b": "base", "c": "a", "d": "c", "e": "c", "f": "b", "g": "f"}
    assert [art + name for name, art in tree_art(parents, "b")] == [
        *("* base", "├─* a", "│ * c", "│ ├─ d", "│ └─ e"),
        *("* b", "* f", "└─ g"),
    ]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=300), st.integers(0))
def test_any_tree_is_indented_by_the_logarithm_of_its_size_at_most(steps_back, best):
    parents = {"0": None} | {str(at + 1): str(max(0, at - back)) for at, back in enumerate(steps_back)}
    drawn = dict(tree_art(parents, str(best % len(parents))))
    assert drawn.keys() == parents.keys()
    assert max(map(len, drawn.values())) <= 2 * (len(parents).bit_length() + 2)
