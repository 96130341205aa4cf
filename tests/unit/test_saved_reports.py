"""Reports as the tools wrote them, and results beside a report that no format reads."""

from pathlib import Path

import pytest
from support.benchmark_output import WRITERS
from support.score_reading import read

from prefect_evo.units import convert

REPORTS = Path(__file__).parent / "reports"
CRITERION = "lookup                  time:   [90 ns 100 ns 110 ns]\n"


@pytest.mark.parametrize(
    ("file", "cases", "name", "value", "unit"),
    [
        ("vitest-5.json", 3, "sorting > small", 5044166.88, "ops/s"),
        ("vitest-5.txt", 3, "a.bench.js > sorting > join it", 73733.72, "ops/s"),
        ("tinybench.txt", 2, "sort small", 4985597, "ops/s"),
        ("mitata.txt", 3, "join", 13.17, "us"),
        ("mitata.json", 3, "join", 15.362, "us"),
        ("pytest-codspeed.json", 3, "test_sort[b]", 3.3, "ms"),
        ("pytest-codspeed.txt", 3, "test_sort[b]", 3.3, "ms"),
        ("pytest-codspeed.txt", 3, "test_sum", 19.3, "us"),  # The table's own 412 ns is divided twice.
        ("divan.txt", 4, "sorting::lists::1000", 4.5, "ms"),
        ("divan.txt", 4, "sorting::text::10", 1.2, "s"),
    ],
)
def test_each_case_is_read(file, cases, name, value, unit):
    reading = read((REPORTS / file).read_text())
    assert (len(reading.scored), reading.unread) == (cases, ())
    assert convert(reading.tasks[name], reading.task_units[name], unit) == pytest.approx(value, rel=0.02)


def test_divans_cases_count_beside_criterions():
    assert len(read(CRITERION + (REPORTS / "divan.txt").read_text()).scored) == 5


@pytest.mark.parametrize("line", ["big_list: 900.5 µs (median of 10)", "decode | 1,200 ops/s", "  scan 12ms"])
def test_a_result_of_an_unknown_tool_is_named(line):
    assert read(f"{CRITERION}{line}\n").unread == (" ".join(line.split()),)


@pytest.mark.parametrize("form", WRITERS)
def test_a_known_tools_own_lines_are_not(form):
    assert read(WRITERS[form]({"parse": 990.0, "render": 250.0}, "us")).unread == ()
