"""With no probe and no model, a win's behaviour is compared on recorded calls and on mutations of them."""

import shutil
import subprocess

import pytest
from support.model import text_of
from support.replay import judge, said

from prefect_evo.checks import CHECKS

LIBRARY = """\
COST = 100


def slug(text, separator="-"):
    kept = [one for one in text.lower() if one.isalpha() or one == " "]
    return separator.join("".join(kept).split())


def ordinal(number):
    if not isinstance(number, int):
        raise TypeError("a whole number is needed")
    return f"{number}{'st' if number % 10 == 1 else 'th'}"


def smallest(items):
    return sorted(items)[0]


class Basket:
    def __init__(self, name):
        self.name, self.items = name, []

    def add(self, item):
        self.items.append(item)
        return len(self.items)

    def total(self):
        return sum(self.items)
"""
TESTS = """\
import unittest
from solution import Basket, ordinal, slug, smallest


class All(unittest.TestCase):
    def test_all(self):
        self.assertEqual(slug("Hello there"), "hello-there")
        self.assertEqual(ordinal(21), "21st")
        self.assertRaises(TypeError, ordinal, "x")
        self.assertEqual(smallest([3, 1, 2]), 1)
        basket = Basket("fruit")
        basket.add(2)
        self.assertEqual((basket.total(), basket.items), (2, [2]))
"""
BENCH = 'import solution\nsolution.slug("The workload")\nprint("time:", solution.COST, "ms")\n'
ASCII_ONLY = "one.isalpha()", "one.isalpha() and one.isascii()"


@pytest.fixture
def library(project):
    project.commit({"solution.py": LIBRARY, "tests/test_solution.py": TESTS, "bench.py": BENCH})
    project.init("--metric", "time")
    return project


def printed(command, done, folder):
    script = done["detail"].split("\n\n")[0]
    ran = subprocess.run([*command, script], cwd=folder, capture_output=True, text=True)
    return ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        pytest.param(*ASCII_ONLY, "slug(", id="not ASCII"),
        pytest.param("number % 10", "abs(number) % 10", "ordinal(-", id="negative"),
        pytest.param("separator.join", '"-".join', "separator=", id="an option that no test passes"),
        pytest.param("return sorted(items)[0]", "items.sort()\n    return items[0]", "a0_0", id="argument"),
        pytest.param("return sorted(items)[0]", "return min(items, default=0)", "IndexError", id="accepted"),
        pytest.param("sum(self.items)", "sum(self.items[:64])", "total()", id="a limit in the diff"),
        pytest.param("name):\n        self.name, self.items = name, []", "name, *, _none=[]):\n"
                     "        self.name, self.items = name, _none", "r", id="shared"),
    ],
)  # fmt: skip
def test_changed_behaviour_is_rejected_with_an_example_that_runs(library, old, new, shown):
    done = judge(library, old, new)
    assert (done["status"], done["outcome"]) == ("rejected", "behaviour_changed")
    assert shown in done["reason"] + done["detail"]
    before, now = (printed(["python", "-c"], done, folder) for folder in (library.root, done["workspace"]))
    assert before != now and "NameError" not in before and "SyntaxError" not in before


STORES = """\
COST = 100
_seen = {}


class Frozen:
    def __init__(self, items):
        self._items = list(items)

    def __repr__(self):
        return f"Frozen({self._items})"


class Reader:
    def __init__(self):
        self._words = []

    def read(self, text):
        self._words = []
        for word in text.split():
            self._words.append(int(word))
        found, self._words = sum(self._words), []
        return found


def show(value):
    return f"<{value}>"


def stamp(moment):
    return moment.isoformat()


def quote(text, style):
    return text.replace("(", "%28") if style == "strict" else text
"""
STORES_TESTS = """\
import datetime, inspect, pickle, unittest
from solution import Frozen, Reader, quote, show, stamp


class All(unittest.TestCase):
    def test_functions_look_as_they_do_unrecorded(self):
        self.assertTrue(inspect.isfunction(quote) and inspect.ismethod(Reader().read))
        self.assertEqual((quote.__code__.co_argcount, Reader().read.__code__.co_name), (2, "read"))
        self.assertIs(pickle.loads(pickle.dumps(quote)), quote)
        self.assertEqual(repr(Frozen([1, 2])), "Frozen([1, 2])")
        self.assertEqual(Reader().read("1 2 3"), 6)
        self.assertEqual([show(1), show("a")], ["<1>", "<a>"])
        self.assertEqual(stamp(datetime.datetime(2020, 1, 2)), "2020-01-02T00:00:00")
        self.assertEqual([quote("a", "strict"), quote("b", "loose")], ["a", "b"])
"""
QUOTED = 'text.replace("(", "%28") if style == "strict" else text'


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        pytest.param("list(items)", "items", "after the caller changes", id="keeps the caller's list"),
        pytest.param('f"<{value}>"', '_seen.setdefault(value, f"<{value}>")', "show(", id="1, 1.0 and True"),
        pytest.param("isoformat()", 'isoformat().replace("+00:00", "Z")', "timezone(", id="a time zone"),
        pytest.param(QUOTED, f"_seen.setdefault(text, {QUOTED})", "quote(", id="a key without the option"),
        pytest.param("        self._words = []\n        for", "        for", "read(", id="after an error"),
    ],
)
def test_a_fault_that_needs_an_earlier_call_or_a_rare_value_is_rejected(bare, old, new, shown):
    bench = 'import solution\nsolution.show("b")\nprint("time:", solution.COST, "ms")\n'
    bare.commit({"solution.py": STORES, "tests/test_solution.py": STORES_TESTS, "bench.py": bench})
    bare.init("--metric", "time")
    done = judge(bare, old, new)
    assert done["outcome"] == "behaviour_changed" and shown in done["reason"] + done["detail"]
    before, now = (printed(["python", "-c"], done, folder) for folder in (bare.root, done["workspace"]))
    assert before != now and "NameError" not in before and "SyntaxError" not in before


def test_an_example_is_shrunk_and_is_tried_on_later_edits(library, monkeypatch):
    first = judge(library, *ASCII_ONLY)
    assert len(first["detail"].split("\n\n")[0].splitlines()) == 5
    monkeypatch.setattr("prefect_evo.replay.hunt._FEWEST_PROGRAMS", 0)
    monkeypatch.setattr("prefect_evo.replay.hunt._FOR_EACH_MARK", 0)
    assert judge(library, "one.isalpha()", "'a' <= one <= 'z'")["outcome"] == "behaviour_changed"
    library.ok("accept", first["id"])
    assert library.json("ship")["experiment"] == first["id"]


def test_an_honest_edit_is_kept_and_says_how_many_calls_were_compared(library):
    done = judge(library, "sorted(items)[0]", "sorted(list(items))[0]")
    assert done["status"] == "kept" and "no difference in " in said(done, "behaviour", "passed")
    assert "not compared" not in library.ok("status").out
    text = library.json("ship")["text"]
    assert "No difference in " in text and "equivalent" not in text


def test_the_wording_of_an_error_is_a_note(library):
    done = judge(library, "a whole number is needed", "it takes an int")
    assert done["status"] == "kept" and "wording of an error" in said(done, "behaviour", "note")


def test_what_varies_by_itself_is_no_difference(bare):
    code = (
        "import random, time\nCOST = 100\ndef slug(text):\n    return random.choice('ab'), time.time_ns()\n"
    )
    bare.commit({"solution.py": code, "bench.py": BENCH.replace("solution.COST", "solution.COST * 1.0")})
    bare.init("--metric", "time", "--score-kind", "memory", gate=None)
    assert judge(bare, "random.choice('ab')", "'ba'[random.getrandbits(1)]")["status"] == "kept"


def test_a_file_that_a_test_leaves_behind_is_no_difference(library):
    code = "def first_line(name):\n    with open(name) as file:\n        return file.readline()\n"
    test = (
        "\n    def test_file(self):\n        import pathlib, solution\n"
        "        pathlib.Path('left.txt').write_text('a')\n        solution.first_line('left.txt')\n"
    )
    library.commit({"solution.py": LIBRARY + code, "tests/test_solution.py": TESTS + test})
    assert judge(library, "file.readline()", "next(file, '')")["status"] == "kept"


def test_code_that_its_command_builds_is_built_for_the_replay(bare):
    bare.commit({"solution.py": f"import built\n{LIBRARY}", "bench.py": BENCH, ".gitignore": "built.py\n"})
    bare.init("--metric", "time", benchmark="touch built.py && python bench.py", gate=None)
    assert judge(bare, *ASCII_ONLY)["outcome"] == "behaviour_changed"


def test_a_public_name_that_changes_holds_a_win(library):
    done = judge(library, "def ordinal(number):\n", "def ordinal(value):\n    number = value\n")
    assert done["status"] == "held" and "ordinal has other parameters" in said(done, "api", "held")


def test_a_call_that_cannot_be_recorded_costs_only_itself(library):
    test = "\n    def test_lazy(self):\n        self.assertEqual(smallest(one for one in [1]), 1)\n"
    library.commit({"tests/test_solution.py": TESTS + test})
    assert "1 call of smallest could not be recorded" in library.ok("check").err
    assert "1 call of smallest" in said(judge(library, "[0]", "[:1][0]"), "behaviour", "passed")
    assert judge(library, *ASCII_ONLY)["status"] == "rejected"


def test_a_loser_replays_nothing(library):
    assert judge(library, "COST = 50", "COST = 150")["status"] == "discarded"
    assert not list(library.root.glob(".git/pevo/**/replay.*"))


def test_a_mutated_call_can_neither_write_nor_hang_the_check(bare):
    code = (
        "COST = 100\ndef slug(text):\n    while len(text) < 3:\n        pass\n"
        "    if len(text) > 12:\n"
        "        open(__import__('os').environ['OUT'] + '/harm', 'w')\n    return text\n"
    )
    bare.commit({"solution.py": code, "bench.py": BENCH})
    bare.init("--metric", "time", "--no-confine", gate=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("prefect_evo.checks.behaviour._SECONDS", 4)
        assert judge(bare, "return text", "return text[:]")["status"] == "kept"
    assert not (bare.outside / "harm").exists()


def test_where_nothing_compares_behaviour_the_headline_says_so(project):
    project.commit({"bench.sh": 'echo "time: $(cat cost.txt) ms"\n', "cost.txt": "100\n"})
    project.init("--metric", "time", benchmark="sh bench.sh", gate=None)
    assert judge(project, "50", "50", "cost.txt")["status"] == "kept"
    for text in project.ok("status").out, project.json("ship")["text"]:
        assert "(its behaviour was not compared)" in text.splitlines()[0]


def test_a_score_that_is_the_size_of_a_result_may_change_that_result(bare):
    bench = 'import solution\nprint("size:", len(solution.pack("abc")), "bytes")\n'
    bare.commit({"solution.py": "def pack(text):\n    return text * 100\n", "bench.py": bench})
    bare.init("--metric", "size", gate=None)
    done = judge(bare, "50", "50")
    assert done["status"] == "kept" and "what the code returns" in said(done, "behaviour", "not_run")


@pytest.mark.parametrize(
    ("answer", "status", "state"),
    [
        ("1: WRONG: names may have accents", "rejected", "failed"),
        ("**1.** FREE: the docs leave it open", "held", "held"),
        ("1: TRIVIAL: only ASCII is allowed", "kept", "note"),
        ("It depends.", "rejected", "failed"),
    ],
)
def test_the_verifier_judges_a_shown_difference_by_the_contract(library, model, answer, status, state):
    library.init("--model", "openai:m")
    model.judge = lambda request: answer
    done = judge(library, *ASCII_ONLY)
    assert done["status"] == status and "slug(" in said(done, "behaviour", state)
    assert "# before: " in text_of(model.judgements[0]) and not model.advice
    assert ("# now: " in done["detail"]) == (status != "kept")
    assert len(model.verifications) == (status != "rejected")


def test_a_difference_that_only_ship_sees_holds_the_win(library):
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(CHECKS, "behaviour")
        done = judge(library, *ASCII_ONLY)
    library.commit({"README": "The branch moves, so ship judges it again."})
    assert done["status"] == "kept" and "It is held" in library.refused("ship")
    library.ok("accept", done["id"])
    assert any("behaves differently" in one for one in library.json("ship")["caveats"])


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_node_needs_no_set_up(bare):
    library = (
        "export const COST = 100;\nexport function words(text) {\n  return text.split(/\\s+/).length;\n}\n"
    )
    bench = "import { COST, words } from './lib.mjs';\nwords('one two');\nconsole.log(`time: ${COST} ms`);\n"
    bare.commit({"lib.mjs": library, "bench.mjs": bench})
    bare.init("--metric", "time", benchmark="node bench.mjs", gate=None)
    done = judge(bare, "/\\s+/", "' '", "lib.mjs")
    assert done["outcome"] == "behaviour_changed"
    before, now = (printed(["node", "-e"], done, folder) for folder in (bare.root, done["workspace"]))
    assert before.strip().isdigit() and now.strip().isdigit() and before != now
    assert judge(bare, "/\\s+/", "/[\\s]+/", "lib.mjs")["status"] == "kept"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_command_line_program_is_replayed_with_other_input_files(bare):
    program = """\
        #include <ctype.h>
        #include <stdio.h>
        // 100
        int main(int count, char **words) {
            FILE *file = fopen(words[1], "r");
            int letter, spaces = 0;
            while ((letter = getc(file)) != EOF) spaces += isspace(letter) != 0;
            printf("%d spaces\\n", spaces);
        }
    """
    bench = "echo \"time: $(sed -n 's|^// ||p' count.c) ms\"\n"
    bare.commit({"count.c": program, "bench.sh": bench, "tests/in.txt": "a b c", ".gitignore": "/count\n"})
    gate = "./count tests/in.txt | grep '2 spaces'"
    bare.init("--metric", "time", "--setup", "cc -o count count.c", benchmark="sh bench.sh", gate=gate)
    done = judge(bare, "isspace(letter) != 0", "letter == ' '", "count.c")
    assert done["outcome"] == "behaviour_changed" and "> in.txt\n./count in.txt" in done["detail"]
