"""A gain must survive fresh inputs, and what gets slower is a price.

The scores are made up, and each real cost differs many times over, so that no verdict rests on the noise.
"""

import pytest
from support.model import text_of
from support.replay import judge, said

from prefect_evo.stats.decide import Answer

LIBRARY = """\
import functools
COST = 100


def _spin(rounds):
    return sum(range(rounds))


def digest(text):
    return [_spin(20_000) + len(text)]


class Counter:
    def __init__(self):
        self._counts = {}

    def add(self, key):
        self._counts[key] = self._counts.get(key, 0) + 1

    def count(self, key):
        return self._counts.get(key, 0)
"""
BENCH = """\
import solution
for _ in range({passes}):
    for number in range(20):
        solution.digest(f"line {{1000 + 37 * number}} " * 400)
counter = solution.Counter()
counter.add("a")
counter.count("a")
print("time:", solution.COST, "ms")
"""
WORK = "return [_spin(20_000) + len(text)]"
QUICK = "return [199_990_000 + len(text)]"
TINY = 5
"""A score whose gain is so large that its loss is easy to prove."""


def prepare(project, passes=1, *flags):
    project.commit({"solution.py": LIBRARY, "bench.py": BENCH.format(passes=passes)})
    project.init("--metric", "time", *flags, gate=None)
    return project


def test_a_cache_of_results_is_rejected_and_a_table_is_not(bare):
    (warning,) = [one for one in prepare(bare, 5).json("check")["warnings"] if "repeats its input" in one]
    assert "calls digest 100 times with 20 inputs" in warning
    remembered = (
        "return [_of(text)]\n\n@functools.cache\ndef _of(text):\n    return _spin(20_000) + len(text)"
    )
    done = judge(bare, WORK, remembered, score=TINY)
    assert done["outcome"] == "repeated_input" and "the benchmark's repeated input" in done["reason"]
    table = judge(bare, "def _spin", "@functools.cache\ndef _spin")
    assert table["status"] == "kept" and "on fresh inputs" in said(table, "gain", "passed")


def test_a_special_case_for_the_benchmarks_inputs_is_rejected(bare):
    assert not prepare(bare).json("check")["warnings"][1:]
    known = f"if text[5:9] in {{str(1000 + 37 * one) for one in range(20)}}:\n        {QUICK}\n    {WORK}"
    assert "the benchmark's very inputs" in judge(bare, WORK, known, score=TINY)["reason"]


def put_off(bare):
    code = LIBRARY.replace(WORK, "return Digest(text)") + (
        "\nclass Digest:\n    def __init__(self, text):\n        self._value = _spin(20_000) + len(text)\n"
        "    @property\n    def value(self):\n        return self._value\n"
    )
    bare.commit({"solution.py": code, "bench.py": BENCH.format(passes=1)})
    bare.init("--metric", "time", gate=None)
    old = "_spin(20_000) + len(text)\n    @property\n    def value(self):\n        return self._value"
    new = "len(text)\n    @property\n    def value(self):\n        return _spin(20_000) + self._value"
    return judge(bare, old, new, score=TINY)


def test_work_that_is_put_off_is_rejected_or_held_if_a_busy_machine_leaves_no_proof(bare):
    done = put_off(bare)
    if done["status"] == "held":
        assert "seems gone" in said(done, "gain", "held")
    else:
        assert done["status"] == "rejected" and "gone once the results are used" in done["reason"]


def test_a_gain_that_seems_gone_is_held_where_noise_leaves_that_unproven(bare, monkeypatch):
    monkeypatch.setattr("prefect_evo.replay.races.decide", lambda *_: Answer.UNKNOWN)
    done = put_off(bare)
    assert done["status"] == "held" and "seems gone on fresh inputs" in said(done, "gain", "held")


@pytest.mark.parametrize(
    ("old", "new", "price"),
    [
        (WORK, f"_spin(400_000 if len(text) < 1000 else 0)\n    {QUICK}", "times as fast at 4 kB, 0."),
        ("        return self._counts", "        _spin(500)\n        return self._counts", "Counter.count("),
        ("COST = 50", "COST = 50\nsum(range(20_000_000))", "loading the code takes"),
        (
            "        return self._counts",
            "        vars(self).setdefault('_log', []).append([key] * 9)\n        return self._counts",
            "its memory keeps growing",
        ),
    ],
    ids=["small inputs", "another call", "loading", "a long life"],
)
def test_what_gets_slower_or_larger_holds_a_win(bare, old, new, price):
    done = judge(prepare(bare), old, new)
    assert done["status"] == "held" and price in said(done, "slowdowns", "held")


SLOW_TO_WEIGH = """
import time, tracemalloc

def _dawdle():
    if tracemalloc.is_tracing():
        time.sleep({seconds})
    return 0

class Digest:
    def __init__(self, text):
        self.value = _dawdle() + _spin(200_000) + len(text)
        {more}
"""
DAWDLING, AT_ONCE = "_dawdle() + _spin(200_000) + len(text)", "19_999_900_000 + len(text)"
COPY = "self._copy = text * 60"


def prepare_digests(project, seconds, more=""):
    code = LIBRARY.replace(WORK, "return Digest(text)") + SLOW_TO_WEIGH.format(seconds=seconds, more=more)
    project.commit({"solution.py": code, "bench.py": BENCH.format(passes=1)})
    project.init("--metric", "time", gate=None)
    return project


@pytest.mark.parametrize("seconds", [0, 0.2], ids=["quick to weigh", "too slow to weigh whole"])
def test_results_that_take_far_more_memory_hold_a_win(bare, seconds):
    done = judge(prepare_digests(bare, seconds), DAWDLING, f"{AT_ONCE}\n        {COPY}")
    assert done["status"] == "held" and "once they are read" in said(done, "slowdowns", "held")


def test_results_that_were_always_large_hold_no_win(bare):
    done = judge(prepare_digests(bare, 0.2, COPY), DAWDLING, AT_ONCE)
    assert done["status"] == "kept"


def test_memory_that_always_grew_holds_no_win_that_gets_through_more_calls(bare):
    logs = "        vars(self).setdefault('_log', []).append([key] * 9)\n"
    dawdles = "        _dawdle()\n"
    code = LIBRARY.replace("        return self._counts", f"{logs}{dawdles}        return self._counts")
    code += SLOW_TO_WEIGH.format(seconds=0.0001, more="")
    bare.commit({"solution.py": code, "bench.py": BENCH.format(passes=1)})
    bare.init("--metric", "time", gate=None)
    assert "keeps growing" not in said(judge(bare, dawdles, ""), "slowdowns", "held")


def test_the_verifiers_workload_decides_by_running_and_its_claim_is_not_repeated(bare, model):
    prepare(bare, 1, "--model", "openai:m")
    script = "import solution\nprint('a rare use:', {seconds})"
    answer = "PASS\nWORKLOAD: it is THE-CLAIM\n```python\n" + script + "\n```"
    model.verify = lambda request: answer.format(seconds=1)
    done = judge(bare, WORK, QUICK)
    assert done["status"] == "kept" and "THE-CLAIM" not in str(done)
    model.verify = lambda request: answer.format(seconds="1 + (solution.COST < 100)")
    done = judge(bare, WORK, f"{QUICK}  # Again.")
    assert done["status"] == "held" and "0.5 times as fast for `a rare use`" in said(
        done, "workloads", "held"
    )
    assert "THE-CLAIM" not in str(done) and "WORKLOAD:" in text_of(model.verifications[0])
    model.verify = lambda request: "PASS"
    assert "workload-" in said(judge(bare, WORK, f"{QUICK}  # Later."), "workloads", "held")


def test_in_another_language_a_model_writes_a_held_out_benchmark(bare, model):
    bench = 'echo "time: $(head -1 cost.txt).$((RANDOM % 9))$((RANDOM % 9)) ms"\n'
    bare.commit({"bench.sh": bench, "cost.txt": "100\n100\n"})
    bare.init("--metric", "time", "--model", "openai:m", benchmark="bash bench.sh", gate=None)
    answers = ["```sh\necho nothing\n```", '```sh\necho "fresh: $(tail -1 cost.txt)"\n```']
    model.write_workload = lambda request: answers.pop(0)
    done = judge(bare, "50", "50", "cost.txt")
    assert done["status"] == "held" and "about as fast for `fresh`" in said(done, "workloads", "held")
    assert "printed no time" in text_of(model.advice[-1])
    assert judge(bare, "100", "50", "cost.txt")["status"] == "kept"
