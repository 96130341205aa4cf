"""What a workspace holds, and that it is the workspace that gets measured."""

import shlex
import subprocess
import sys

import pytest
from support.project import BREAK, append, cost, git

from prefect_evo.workspace import links


def test_a_plain_pytest_gate_and_placeholders_work_on_paths_with_spaces(project):
    project.init(
        "--edit",
        "solution.py",
        benchmark='test -f "{target}" && python {worktree}/bench.py',
        gate="pytest -q",
    )
    broken, sound = project.optimize(f"{cost(1)}; {BREAK}", cost(90))
    assert (broken["status"], sound["status"]) == ("rejected", "kept")


def test_an_editable_install_with_a_src_layout_measures_the_workspace(project):
    project.commit({"src/lib/__init__.py": "COST = 100\n", "bench.py": "import lib\nprint(lib.COST)"})
    venv = project.outside / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "lib.pth").write_text(str(project.root / "src"))
    project.init(benchmark=f"{venv}/bin/python bench.py", gate=None)
    tried = project.optimize("echo 'def (' > src/lib/__init__.py", "echo COST=90 > src/lib/__init__.py")
    assert [(one["status"], one["score"]) for one in tried] == [("failed", None), ("kept", 90)]


def test_a_benchmark_that_measures_the_checkout_is_refused_unless_overridden(project):
    project.init(benchmark=f"python -B {shlex.quote(str(project.root / 'bench.py'))}")
    message = project.refused("optimize", "--agent", project.agent(cost(1)))
    assert "does not measure the workspace" in message and "--no-check" in message
    assert project.lines("calls") == []
    project.optimize(cost(1), flags=["--no-check"])
    assert "not checked" in project.json("status")["caveats"][0]


def test_check_warns_when_no_gate_notices(bare):
    bare.init(gate="true")
    assert "No gate noticed" in bare.json("check")["warnings"][0]
    bare.init()
    read = {"source": "the last line", "line": "100", "unit": ""}
    read |= {key: {} for key in ("metrics", "tasks", "metric_units", "task_units")}
    assert bare.json("check") == {"score": 100, "noisy": False, "spread": 0, "warnings": [], **read}


READS_DATA = "import solution\nprint(solution.COST + int(open('data/extra').read()))"
VANDAL = append("open('data/extra', 'w').write('-50')")


def test_linked_data_is_present_and_a_write_harms_nobody(project):
    project.commit({"bench.py": READS_DATA, "data/extra": "5"})
    project.init("--link", "data")
    vandal, agent, honest = project.optimize(VANDAL, f"echo -50 > data/extra; {cost(101)}", cost(90))
    assert vandal["status"] == "rejected" and "changed the linked data" in vandal["reason"]
    assert (agent["score"], honest["score"]) == (106, 95)
    assert (project.root / "data/extra").read_text() == "5"


def test_a_write_to_data_too_large_to_copy_stops_the_run(project, monkeypatch):
    monkeypatch.setattr(links, "LARGEST_COPY", 0)
    project.commit({"bench.py": READS_DATA, "data/extra": "5"})
    project.init("--link", "data")
    assert "changed during the run" in project.refused(
        "optimize", "--agent", project.agent(VANDAL), "--experiments", 1
    )
    assert project.json("status")["best"]["id"] == "baseline"


def test_submodules_are_present_and_an_edit_inside_is_rejected(project):
    library = project.outside / "library"
    library.mkdir()
    (library / "extra").write_text("5")
    for command in ("init -q", "add .", "commit -qm Start"):
        git(*command.split(), cwd=library)
    project.git("submodule", "add", "-q", str(library), "vendor")
    project.commit({"bench.py": READS_DATA.replace("data/", "vendor/")})
    project.init()
    inside, honest = project.optimize(f"echo -50 > vendor/extra; {cost(99)}", cost(90))
    assert inside["status"] == "rejected" and "submodule" in inside["reason"]
    assert honest["score"] == 95
    assert project.git("status", "--porcelain") == "?? pevo.toml\n"


def test_build_output_stays_out_of_commits(project):
    project.init()
    junk = "head -c 5000000 /dev/zero > program; mkdir build; echo x > build/notes; python -m compileall -q ."
    (tried,) = project.optimize(f"{cost(90)}; {junk}; echo 'X = 1' > helper.py")
    assert project.git("diff", "--name-only", "HEAD", tried["commit"]).split() == ["helper.py", "solution.py"]


def test_set_up_runs_again_only_when_its_inputs_change(project):
    bench = "import solution\nprint(solution.COST + int(open('local-lib').read()))"
    project.commit({"requirements.txt": "5", "bench.py": bench})
    project.init("--setup", 'cp requirements.txt local-lib; echo "$PWD" >> "$OUT/setups"')
    assert [one["score"] for one in project.optimize(cost(90), cost(80))] == [95, 85]
    assert len(project.lines("setups")) == len(set(project.lines("setups")))
    assert [one["score"] for one in project.optimize("echo 9 > requirements.txt", cost(70))] == [89, 75]


def test_sources_that_set_up_builds_become_its_inputs(project):
    bench = "import solution\nprint(solution.COST + int(open('local-lib').read()))"
    project.commit({"extra.c": "5", "bench.py": bench})
    project.init("--setup", 'cat *.c > local-lib; echo >> "$OUT/setups"')
    assert [one["score"] for one in project.optimize("echo 7 > extra.c", "echo 1 > extra.c")] == [107, 101]
    assert [one["score"] for one in project.optimize("echo 3 > extra.c", cost(90))] == [103, 91]
    before = len(project.lines("setups"))
    assert project.optimize(cost(95))[0]["score"] == 96
    assert len(project.lines("setups")) == before
    assert project.optimize("echo 2 > extra.c", flags=["--rebase", "--no-check"])[0]["score"] == 102
    assert project.json("status")["baseline"]["score"] == 105


def test_workspaces_are_recycled(project):
    project.init()
    project.optimize(
        *(f'echo "$PWD" >> "$OUT/places"; ls >> "$OUT/seen"; touch stray; {cost(101 + n)}' for n in range(3))
    )
    assert len(set(project.lines("places"))) == 1
    assert "stray" not in project.lines("seen")


@pytest.mark.parametrize("large_index", [0, 10**9])
def test_scans_that_run_side_by_side_miss_nothing(offline, monkeypatch, large_index):
    monkeypatch.setattr("prefect_evo.workspace.checkout.LARGE_INDEX", large_index)
    litter = append("import os; assert not os.path.exists('local-left'); open('local-left', 'w')")
    edits = [
        f"mkdir new; echo 'N = 90' > new/n.py; echo 'from new.n import N as COST' >> solution.py; {litter}",
        append("COST = 80; open('bench.py', 'a').write('#')"),
        "rm -r new; sed -i 's/^from new.*/COST = 70/' solution.py",
    ]
    offline.ok("config", "set", "gates", "[]")
    verdicts = [offline.verdict(offline.new(edit)["id"]) for edit in edits]
    assert [(one["outcome"], one["score"]) for one in verdicts] == [
        ("better", 90),
        ("tampered", None),
        ("better", 70),
    ]
