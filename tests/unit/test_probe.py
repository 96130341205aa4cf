"""The probe, by hand: a win must print what its parent prints."""

import re

import pytest

from prefect_evo.evaluation.probe import differences

SLUG = """\
    import re, unicodedata
    COST = 100

    def slug(text):
        plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
        return re.sub("[^a-z]+", "-", plain.lower())

    def share(number):
        return number / 7
"""
PROBE = """\
    import os, random, time
    import solution

    rng = random.Random(int(os.environ["PEVO_SEED"]))
    print("took", time.perf_counter(), "s for", solution.slug("A b"), "in", os.getcwd())
    for text in ["Caf\u00e9 Z\u00fcrich", None, *("".join(rng.choices("ab C", k=9)) for _ in range(5))]:
        try:
            print(repr(text), solution.slug(text), solution.share(rng.random()))
        except Exception as error:
            print(repr(text), type(error).__name__)
"""


@pytest.fixture
def probed(offline):
    offline.commit({"solution.py": SLUG, "probe.py": PROBE, "tests/test_solution.py": ""})
    (offline.root / "pevo.toml").unlink()
    offline.init("--probe", "python -S probe.py", gate=None)
    return offline


def verdict(project, old, new):
    opened = project.new("true")
    file = project.root / opened["workspace"] / "solution.py"
    file.write_text(file.read_text().replace("100", "90").replace(old, new))
    project.verdict(opened["id"])
    return project.json("show", opened["id"])


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ("0.30000000000000004", "0.3", False),
        ("[2.7755575615628914e-17]", "[0.0]", False),
        ("0.3333333333333333", "0.3333334333333333", True),
        ("v 1.10", "v 1.1", True),
        ("1", "1.0", True),
        ("12345678901234567", "12345678901234568", True),
        ("a b", "a  b", True),
        ("a", "a\r", True),
        ("a", "a\nb", True),
    ],
)
def test_only_the_rounding_of_floats_is_tolerated(old, new, differs):
    assert any(differences(old.split("\n"), new.split("\n"))) == differs


def test_an_edit_that_handles_only_ascii_is_rejected_with_the_line_that_differs(probed):
    done = verdict(probed, "plain.lower()", "text.lower()")
    assert (done["status"], done["outcome"]) == ("rejected", "behaviour_changed")
    assert "cafe-zurich" in done["detail"] and "caf-z-rich" in done["detail"]
    again = verdict(probed, "plain.lower()", "text.casefold()")
    assert len({re.search(r"PEVO_SEED=\d+", one["detail"])[0] for one in (done, again)}) == 1


def test_another_error_is_other_behaviour_and_other_rounding_is_not(probed):
    assert verdict(probed, '"NFKD", text', '"NFKD", text or ""')["outcome"] == "behaviour_changed"
    assert verdict(probed, "number / 7", "number * (1 / 7)")["outcome"] == "better"
    (caveat,) = probed.json("status")["caveats"]
    assert "varies by itself" in caveat and "`took " in caveat


def test_the_probe_is_protected(probed):
    assert probed.verdict(probed.new("echo > probe.py")["id"])["outcome"] == "out_of_scope"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("exit 4", "the probe exited with code 4"),
        ("true", "the probe printed nothing"),
        ("echo $RANDOM$RANDOM", "prints other things on two runs"),
        ("seq 300000", "the probe printed over 768 kB"),
    ],
)
def test_a_probe_that_cannot_work_is_refused_at_the_baseline(offline, command, cause):
    offline.init("--probe", command)
    assert cause in offline.refused("new")


def test_a_probe_that_checks_nothing_is_named_and_adding_one_starts_an_epoch(offline):
    offline.ok("new")
    offline.init("--probe", "echo fine")
    offline.ok("new")
    status = offline.json("status")
    caveats = " ".join(status["caveats"])
    assert status["epoch"] == 2 and "tries no fresh inputs" in caveats and "checks nothing" in caveats


def test_a_probe_is_weak_only_for_faults_in_the_change_that_are_shown_to_matter(offline):
    probe = "import os, solution\nprint(os.environ['PEVO_SEED'], solution.__name__)\n"
    offline.commit({"probe.py": probe})
    offline.init("--probe", "python probe.py")
    assert not any("weak" in one for one in verdict(offline, "", "")["caveats"])
    opened = offline.new("sed -i 's/90/80/; s/2 \\* n/n + n/' solution.py")
    (weak,) = [one for one in offline.verdict(opened["id"])["caveats"] if "weak" in one]
    assert "0 of 1 planted fault" in weak and "solution.py:5: return n - n" in weak
