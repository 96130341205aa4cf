"""The changed lines that no gate or probe ran."""

import shlex

import pytest
from support.project import append, cost

from prefect_evo.evaluation.coverage_reports import hits_in, path_named

NEW_CODE = """\
    def triple(n):
        "Nothing calls this."
        # A comment.
        return (
            3 * n
        )
    def half(n):
        if n < 0:
            raise ValueError
        return n / 2"""
LCOV = "TN:\nSF:/ci/repo/src/a.c\nDA:1,3\nDA:2,0,abc\nend_of_record\n"
COBERTURA = """<?xml version="1.0" ?><coverage><packages><package><classes><class filename="a.c">
<lines><line number="1" hits="3"/><line number="2" hits="0"/></lines></class></classes></package></packages>
</coverage>"""
GO = "mode: set\nexample.com/m/src/a.c:1.2,1.9 1 1\nexample.com/m/src/a.c:2.2,2.9 1 0\n"


@pytest.mark.parametrize("report", [LCOV, COBERTURA, GO])
@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_each_format_is_read(report, saved):
    files = ["src/a.c", "src/data.c", "b.c"]
    found = [(path_named(name, files), *rest) for name, *rest in hits_in(saved(report))]
    assert found == [("src/a.c", 1, True), ("src/a.c", 2, False)]


@pytest.mark.parametrize("other", [b"", b"<a", b"<testsuite/>", b"SF:a\nDA:x", b"\xff\x00"])
def test_another_file_is_passed_over(other):
    assert hits_in(other) == []


def test_python_needs_no_set_up_and_a_probe_counts(offline):
    edit = f"{cost(80)}; {append(NEW_CODE)}"
    assert offline.verdict(offline.new(edit)["id"])["caveats"] == [
        "no gate or probe ran the changed lines solution.py:9-11, solution.py:13-15"
    ]
    offline.init(
        "--probe", "python -c 'import solution as s; getattr(s, \"half\", id)(1); print(s.double(3))'"
    )
    assert offline.verdict(offline.new(edit)["id"])["caveats"] == [
        "no gate or probe ran the changed lines solution.py:9-11, solution.py:14"
    ]


def test_nothing_is_claimed_of_a_python_that_loads_no_tracer(offline):
    offline.init("--gate", "python -S -c 'import solution; solution.half(1) if solution.COST < 99 else 0'")
    assert offline.verdict(offline.new(f"{cost(80)}; {append(NEW_CODE)}")["id"])["caveats"] == []


def test_a_report_that_a_gate_writes_is_read(bare):
    bare.commit({"src/a.c": "old\nold\n"})
    bare.init("--gate", f"mkdir -p out; printf %s {shlex.quote(LCOV)} > out/lcov.info")
    done = bare.verdict(bare.new(f"{cost(80)}; printf 'one\\ntwo\\nthree\\n' > src/a.c")["id"])
    assert done["caveats"] == ["no gate or probe ran the changed lines src/a.c:2"]
