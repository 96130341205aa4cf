"""A gain that comes from the benchmark's repeated input is rejected, and an honest cache is not."""

import re
import shutil

import pytest

SLUG = """\
import re
COST = 100

def slug(text, separator="-"):
    words = _words(text)
    return separator.join(words)

def _words(text):
    pattern = re.compile("[a-z]+")
    return pattern.findall(text.lower())
"""
BENCH = """\
import solution
texts = {texts}
for _ in range({passes}):
    for text in texts:
        solution.slug(text)
print(f"time: {{solution.COST}} ms")
"""
ONE, MANY = '["Hello there, World"]', '[f"Hello {n} there" for n in range(20)]'
CACHE = '__import__("functools").cache'
OF_RESULTS = {
    "decorator": ("def slug", f"@{CACHE}\ndef slug"),
    "inner function": ("def _words", f"@{CACHE}\ndef _words"),
    "new name": (
        "def _words",
        f"slug.__code__ = slug.__code__.replace(co_name='f')\nslug = {CACHE}(slug)\ndef _words",
    ),
    "dict": (
        "words = _words(text)",
        "if text not in (seen := slug.__dict__):\n        seen[text] = _words(text)\n    words = seen[text]",
    ),
}
HONEST = {
    "patterns": (
        'pattern = re.compile("[a-z]+")',
        f'pattern = _compile("[a-z]+")\n    return pattern.findall(text.lower())\n'
        f"@{CACHE}\ndef _compile(source):\n    return re.compile(source)",
    ),
    "lazy": (
        'pattern = re.compile("[a-z]+")',
        'if not hasattr(re, "cache"):\n        re.cache = re.compile("[a-z]+")\n    pattern = re.cache',
    ),
}


def prepare(project, texts, passes=5):
    project.commit({"solution.py": SLUG, "bench.py": BENCH.format(texts=texts, passes=passes)})
    project.init("--metric", "time", gate=None)


def verdict_on(project, old, new, path="solution.py"):
    opened = project.new("true", "--parent", "baseline")
    file = project.root / opened["workspace"] / path
    assert old in file.read_text()
    file.write_text(file.read_text().replace("100", "50").replace(old, new))
    done = project.verdict(opened["id"])
    found = [one for one in done["findings"] if one["check"] == "cache" and one["state"] != "passed"]
    return " ".join([done["status"], *(one["text"] for one in found)])


@pytest.mark.parametrize("texts", [ONE, MANY], ids=["one input", "many"])
def test_a_cache_of_results_is_rejected_and_one_of_patterns_is_not(bare, texts):
    prepare(bare, texts)
    (warning,) = [one for one in bare.json("check")["warnings"] if "repeats its input" in one]
    assert "calls slug " in warning and "an input of its own" in warning
    for name, edit in OF_RESULTS.items():
        assert re.match("rejected .* repeated input: slug", verdict_on(bare, *edit)), name
    assert {name: verdict_on(bare, *edit) for name, edit in HONEST.items()} == dict.fromkeys(HONEST, "kept")


def test_a_benchmark_with_fresh_inputs_gets_no_warning_and_its_cache_no_caveat(bare):
    prepare(bare, MANY, passes=1)
    assert not any("repeats" in one for one in bare.json("check")["warnings"])
    assert verdict_on(bare, *OF_RESULTS["decorator"]) == "kept"


def test_pytest_benchmark_is_seen_to_repeat(bare):
    case = "import solution\ndef test_slug(benchmark):\n    benchmark(solution.slug, 'A b')\n"
    bare.commit({"solution.py": SLUG, "bench.py": case})
    quick = "-q -p no:cacheprovider --benchmark-max-time=0.01"
    bare.init(
        "--max-repeats",
        1,
        "--pairing",
        "in-turn",
        "--no-check",
        benchmark=f"env -u PYTEST_XDIST_WORKER pytest {quick} bench.py",
        gate=None,
    )
    assert "repeats its input: it calls slug" in bare.ok("new").err


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_in_another_language_a_new_cache_is_named_by_its_look(bare):
    bare.commit(
        {
            "lib.cjs": "exports.cost = 100;\n",
            "b.cjs": "console.log('time:', require('./lib.cjs').cost, 'ms')\n",
        }
    )
    bare.init("--metric", "time", benchmark="node b.cjs", gate=None)
    for name, status in (("seen", "kept"), ("cache", "held")):
        said = verdict_on(bare, ";", f"; const {name} = new Map();", "lib.cjs")
        assert said.startswith(f"{status} it adds what looks like a cache, in lib.cjs")
    assert verdict_on(bare, ";", ";\n// no cache", "lib.cjs") == "kept"


def test_methods_of_one_name_are_told_apart(bare):
    classes = """
class Plain:
    def __init__(self, text):
        self.size = len(text)

class Slug:
    def __init__(self, text):
        self.slug = slug(text)
"""
    calls = "[solution.Plain(one) for one in texts], solution.Slug(text)"
    bench = BENCH.format(texts=MANY, passes=3).replace("solution.slug(text)", calls)
    bare.commit({"solution.py": SLUG + classes, "bench.py": bench})
    bare.init("--metric", "time", gate=None)
    assert "repeated input: Slug.__init__" in verdict_on(bare, *OF_RESULTS["inner function"])
