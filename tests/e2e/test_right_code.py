"""Agents are shown the code that matters, and hear of a refusal while they can still mend it."""

import shutil
from pathlib import Path

import pytest
from support.project import cost

from prefect_evo.coding_agents.excerpts import excerpts
from prefect_evo.config.schema import StudyConfig
from prefect_evo.repo.git import Repo
from prefect_evo.scope import Scope

EXAMPLES = {f"examples/demo{number}.py": "def demo():\n    pass\n" * 40 for number in range(100, 160)}
HOT = "def work(n):\n    return sum(i * i for i in range(n))\n"
TIMED = "--metric", "cpu-time", "--noise", "deterministic", "--no-check"


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr("prefect_evo.evaluation.profile.MOST_RUNS", 2)


def first_brief(project):
    return (Path(project.json("new")["workspace"]).parent / "brief.md").read_text()


@pytest.mark.parametrize("profiling", [True, False])
def test_the_first_brief_has_a_profile_and_the_code_that_the_benchmark_imports(bare, profiling):
    package = {"pkg/__init__.py": "from .hot import work\n", "pkg/hot.py": HOT, "pkg/cold.py": HOT}
    bare.commit(EXAMPLES | package | {"bench.py": "import pkg\npkg.work(3_000_000)\n"})
    bare.init(*TIMED, gate=None)
    bare.ok("config", "set", "search.profiling", profiling)
    brief = first_brief(bare)
    assert ("work  pkg/hot.py:1" in brief) == profiling
    assert brief.index("pkg/hot.py, 2 lines") < brief.index("pkg/cold.py") < brief.index("examples/")


def test_a_missing_profile_is_reported_to_the_user_and_the_agent(bare):
    bare.init(*TIMED, "--profile", "exit 7")
    opened = bare.ok("new")
    assert "baseline has no profile" in opened.err and "exited with code 7" in first_brief(bare)


def test_a_long_library_file_is_shown_from_its_hot_line_and_before_examples(bare):
    parser = "".join(f"def parse_{number}(text):\n    return text.split()\n" for number in range(2000))
    bare.commit(EXAMPLES | {"lib/parser.py": parser, "LICENSE": "Words. " * 300})
    repo = Repo.at(bare.root)
    files = repo.files(repo.head())
    assert excerpts(repo, repo.head(), files, "Parse faster").startswith("==> lib/parser.py, lines 1 to")
    assert "def parse_1500(" in excerpts(repo, repo.head(), files, "90%  lib/parser.py:3001")


SOURCE = (
    "// A remark.\nexport function work(n: number) {\n  let s = 0;\n"
    "  for (let i = 0; i < n; i++) s += Math.sin(i);\n  return s;\n}\n"
)
BUNDLE = (
    "function a(n){let s=0;for(let i=0;i<n;i++)s+=Math.sin(i);return s}module.exports=a;\n"
    "//# sourceMappingURL=out.js.map\n"
)
MAP = '{"version": 3, "sources": ["../src/lib.ts"], "names": [], "mappings": "AACA"}'


@pytest.mark.skipif(not shutil.which("node"), reason="It needs node.")
def test_a_profile_follows_a_source_map_in_a_worker(bare):
    worker = 'new (require("worker_threads").Worker)(\'require("./lib/out.js")(3e7)\', { eval: true })\n'
    bare.commit({"src/lib.ts": SOURCE, "made/out.js.txt": BUNDLE, "made/map.txt": MAP, "bench.js": worker})
    build = "mkdir -p lib; cp made/out.js.txt lib/out.js; cp made/map.txt lib/out.js.map"
    bare.init(*TIMED, "--setup", build, "--edit", "src", benchmark="node bench.js", gate=None)
    assert "work  src/lib.ts:2" in first_brief(bare)


@pytest.mark.parametrize(
    ("setup", "is_editable"),
    [
        ("tools/esbuild src/lib.ts --outfile=lib/out.mjs", True),
        ("cd src && npx tsc lib.ts", True),
        ("esbuild src/lib.ts --outfile=run.mjs", False),
        ("tsc src/lib.ts && tsx src/lib.ts", False),
    ],
)
def test_a_source_that_set_up_only_bundles_into_a_library_may_be_edited(bare, setup, is_editable):
    bare.commit({"src/lib.ts": SOURCE})
    config = StudyConfig(benchmark="node run.mjs", goal="min", setup=setup)
    repo = Repo.at(bare.root)
    assert ("src/lib.ts" in Scope(repo, repo.head(), config).editable_files) == is_editable


def test_try_refuses_a_stray_file_as_the_verdict_does(bare, monkeypatch):
    bare.init("--edit", "solution.py")
    monkeypatch.chdir(bare.new(f"{cost(50)}; echo 'print(1)' > helper.py")["workspace"])
    tried = bare.run("try")
    assert tried.code == 1 and bare.verdict()["reason"] in tried.out


def test_a_stray_file_gets_a_repair(project):
    project.init("--edit", "solution.py")
    agent = project.agent(
        f'{cost(50)}; if [ "$PEVO_ATTEMPT" = 1 ]; then echo 1 > helper.py; else rm helper.py; fi'
    )
    assert project.json("optimize", "--agent", agent, "--experiments", 1)["best"]["score"] == 50
    assert "helper.py is outside" in project.brief(1, attempt=2)


def test_a_fence_under_an_item_of_a_list_is_read(project, model):
    project.commit({"solution.py": "COST = 100\n"})
    project.init(gate=None)
    model.edit = lambda request: (
        "Lower it.\n\n1. In `solution.py`:\n\n   ```python\n   if True:\n       COST = 60\n   ```\n"
    )
    assert project.json("optimize", "--agent", "model:openai:m", "--experiments", 1)["best"]["score"] == 60


def test_a_long_note_reaches_the_brief_whole(offline):
    offline.json("new")
    offline.ok("note", "An older note")
    offline.ok("note", "Words. " * 1200 + "NEXT-STEPS")
    brief = offline.ok("scratchpad").out
    assert "NEXT-STEPS" in brief and "An older note" in brief


@pytest.mark.parametrize("flags", [[], ["--as-is"]])
def test_an_agents_mark_for_the_tuner_does_not_ship_and_the_users_own_stays(project, flags):
    own = "SIZE = 8  # pevo-tune: 1..16\n"
    project.commit({"solution.py": f"COST = 100\n{own}"})
    project.init(gate=None)
    project.verdict(project.new("sed -i '1s/.*/COST = 5  # pevo-tune: 1..64/' solution.py")["id"])
    branch = project.json("ship", *flags)["branch"]
    assert project.git("show", f"{branch}:solution.py") == f"COST = 5\n{own}"
    assert "1..64" not in project.git("log", "-p", branch)
