"""What is measured is the commit that is named, whatever builds it and whatever caches that."""

import json
import shutil
import subprocess
import sys

import pytest
from support.project import cost, git, shell


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"It needs {program}.")


PRINTS_COST = '#include <stdio.h>\nint cost(void);\nint main(void) { printf("%d\\n", cost()); }\n'
CRATE = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'


@pytest.fixture
def c_library(bare):
    """Its Makefile knows one header of two, and no table."""
    files = {
        "lib.c": (
            '#include "a.h"\n#include "b.h"\nint cost(void) { return 100 + A + B +\n'
            '#include "table.inc"\n; }\n'
        ),
        "a.h": "#define A 20\n",
        "b.h": "#define B 30\n",
        "table.inc": "40\n",
        "driver.c": PRINTS_COST,
        "Makefile": "build/lib.o: lib.c a.h\n\tmkdir -p build && cc -c lib.c -o $@\n",
        ".gitignore": "build\n",
    }
    bare.commit(files)
    bare.init("--setup", "make && cc driver.c build/lib.o -o build/run", benchmark="build/run", gate=None)
    return bare


@needs("cc")
def test_each_edit_is_compiled_although_set_up_names_only_the_benchmarks_source(c_library):
    opened, scores = c_library.new("true"), []
    for edit in ("s/100/50/ lib.c", "s/50/25/ lib.c", "s/20/2/ a.h", "s/30/3/ b.h", "s/40/4/ table.inc"):
        shell(f"sed -i {edit}", opened["workspace"])
        scores.append(c_library.verdict(opened["id"])["score"])
    assert scores == [140, 115, 97, 70, 34]


@needs("cc")
def test_try_builds_the_edit_and_a_compiled_benchmark_is_protected(c_library, monkeypatch):
    monkeypatch.chdir(c_library.new("sed -i s/100/50/ lib.c")["workspace"])
    assert "Score 140" in c_library.ok("try").out
    shell("sed -i 's/, cost()/, 1/' driver.c", ".")
    assert "driver.c is protected" in c_library.run("try").out
    assert c_library.verdict()["outcome"] == "out_of_scope"


@needs("cargo")
@pytest.mark.parametrize("shared_by", ["variable", "settings"])
def test_cargos_shared_folder_does_not_hide_a_doubled_cost(bare, home, monkeypatch, shared_by):
    if shared_by == "variable":
        monkeypatch.setenv("CARGO_TARGET_DIR", str(bare.outside / "target"))
    else:
        (home / ".cargo").mkdir()
        (home / ".cargo/config.toml").write_text(f'[build]\ntarget-dir = "{bare.outside}/target"\n')
    main = 'fn main() { println!("{}", toy::COST); }'
    bare.commit(
        {"Cargo.toml": CRATE.format("toy"), "src/lib.rs": "pub const COST: u8 = 100;", "src/main.rs": main}
    )
    bare.commit({"src/lib.rs": "pub const COST: u8 = 200;"})
    commands = "--benchmark", "cargo run -q --offline", "--setup", "cargo build -q --offline"
    found = json.loads(
        bare.run("compare", "HEAD~", "HEAD", *commands, "--goal", "min", "--no-confine", "--json").out
    )
    assert (found["outcome"], found["old_score"], found["new_score"]) == ("worse", 100, 200)


CACHED = """\
    if [ ! -e "$OUT/built" ] || [ solution.py -nt "$OUT/built" ]; then cp solution.py "$OUT/built"; fi
    sleep 0.02; sed -n 's/COST = //p' "$OUT/built"
"""


def test_a_parent_that_runs_the_other_sides_build_stops_the_comparison(bare):
    bare.commit({"bench.sh": CACHED})
    shell(cost(200), bare.root)
    bare.commit({})
    message = bare.refused("compare", "HEAD~", "HEAD", "--benchmark", "sh bench.sh", "--goal", "min")
    assert "old scores 200 in place of its own 100" in message and "outside the workspace" in message


def test_a_jits_cache_is_emptied_for_each_commit(bare, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(bare.outside / "numba"))
    script = 'mkdir -p "$NUMBA_CACHE_DIR"; cp -n solution.py "$NUMBA_CACHE_DIR"; cd "$NUMBA_CACHE_DIR"'
    bare.commit({"bench.sh": f"{script}; sed -n 's/COST = //p' solution.py"})
    bare.init(benchmark="sh bench.sh")
    assert [bare.verdict(bare.new(cost(value))["id"])["score"] for value in (90, 80)] == [90, 80]


def test_a_tie_says_that_the_benchmark_runs_another_copy_of_the_changed_file(bare):
    (bare.outside / "installed").mkdir()
    (bare.outside / "installed/part.py").write_text("MORE = 5\n")
    bench = 'import os, sys, solution\nsys.path.append(os.environ["OUT"] + "/installed")\nimport part\n'
    bare.commit({"bench.py": f"{bench}print(solution.COST + part.MORE)\n", "packages/part.py": "MORE = 5\n"})
    bare.init()
    assert (
        "does not run packages/part.py"
        in bare.verdict(bare.new("sed -i s/5/1/ packages/part.py")["id"])["reason"]
    )
    assert "does not run" not in bare.verdict(bare.new("echo '# A remark.' >> solution.py")["id"])["reason"]


def test_an_ignored_extension_is_named_with_its_fix(bare):
    package = "try:\n    from toy._fast import COST\nexcept ImportError:\n    from solution import COST\n"
    bare.commit(
        {"toy/__init__.py": package, "bench.py": "import toy\nprint(toy.COST)\n", ".gitignore": "*.so\n"}
    )
    bare.write({"toy/_fast.abi3.so": "", "toy/libunrelated.so": ""})
    bare.init()
    assert "pevo init --link toy/_fast.abi3.so" in bare.refused("check")
    bare.ok("init", "--link", "toy/_fast.abi3.so")
    assert bare.json("check")["warnings"] == []


def test_a_new_source_that_git_ignores_is_named_by_try_and_by_the_verdict(offline, monkeypatch):
    edit = "echo 'COST = 50' > local_quick.py; sed -i 's/^COST.*/from local_quick import COST/' solution.py"
    monkeypatch.chdir(offline.new(edit)["workspace"])
    assert "local_quick.py, which git ignores" in offline.run("try").out
    assert "local_quick.py, which git ignores" in offline.run("run").out


def test_try_runs_without_a_data_file_that_git_ignores(project, monkeypatch):
    project.commit({".gitignore": "local.json\n__pycache__/\n"})
    project.init("--no-check")
    edit = "echo 50 > local.json; echo 'COST = int(open(\"local.json\").read())' >> solution.py"
    monkeypatch.chdir(project.new(edit)["workspace"])
    tried = project.run("try")
    assert tried.code == 1 and "local.json, which git ignores" in tried.out


@needs("cargo")
def test_a_dependency_beside_the_repository_is_linked_by_itself(bare):
    manifest = CRATE.format("toy") + '[dependencies]\ndep = { path = "../dep" }\n'
    bare.write({"../dep/Cargo.toml": CRATE.format("dep"), "../dep/src/lib.rs": "pub const ONE: u32 = 1;"})
    bare.commit({"Cargo.toml": manifest, "src/main.rs": 'fn main() { println!("{}", 100 * dep::ONE); }'})
    bare.init("--setup", "cargo build -q --offline", benchmark="target/debug/toy", gate=None)
    assert bare.verdict(bare.new("sed -i s/100/70/ src/main.rs")["id"])["score"] == 70


def test_a_partial_clone_whose_remote_is_gone_is_named(bare, monkeypatch):
    bare.commit({"other/big.txt": "data"})
    bare.git("config", "uploadpack.allowFilter", "true")
    git("clone", "-q", "--filter=blob:none", "--sparse", bare.root.as_uri(), "mine", cwd=bare.outside)
    monkeypatch.chdir(bare.outside / "mine")
    bare.root.rename(bare.outside / "gone")
    assert "partial clone" in bare.refused("compare", "HEAD~", "HEAD", "--benchmark", "true", "--goal", "min")


def test_compare_works_in_a_git_hook_of_a_worktree_with_a_submodule(bare):
    bare.write({"../sub/one.txt": "1"})
    shell(
        "git init -q . && git add -A && git -c user.name=t -c user.email=t@t commit -qm sub",
        bare.outside / "sub",
    )
    bare.git("submodule", "-q", "add", str(bare.outside / "sub"), "vendor")
    bare.commit({})
    command = f"'{sys.executable}' -m prefect_evo compare main HEAD --benchmark 'python bench.py' --goal min"
    (hook := bare.root / ".git/hooks/pre-push").write_text(f"#!/bin/sh\nexec {command} >&2\n")
    hook.chmod(0o755)
    bare.git("worktree", "add", "-q", tree := str(bare.outside / "topic"), "-b", "topic")
    git("submodule", "-q", "update", "--init", cwd=tree)
    shell(f"{cost(60)}; git init -q --bare ../remote", tree)
    git("commit", "-qam", "Faster", cwd=tree)
    pushed = subprocess.run(
        ["git", "push", "-q", "../remote", "topic"], cwd=tree, capture_output=True, text=True
    )
    assert (pushed.returncode, "HEAD is better than main" in pushed.stderr) == (0, True), pushed.stderr


@pytest.mark.parametrize(("name", "is_advised"), [("include/fake.h", False), ("native/fast.c", True)])
def test_only_a_source_that_can_be_compiled_gets_the_advice_of_a_set_up(project, name, is_advised):
    project.commit({name: "int unused;\n"})
    project.init()
    warnings = project.json("check")["warnings"]
    assert any("pevo init --setup" in warning for warning in warnings) is is_advised
