"""Storing an edit reads the files that it changed, and opens no other."""

import os

import pytest
from support.project import shell

from prefect_evo.repo.git import Repo
from prefect_evo.workspace import checkout


def test_only_changed_and_new_files_are_searched(bare, tmp_path, monkeypatch):
    repo, tree = Repo.at(bare.root), tmp_path / "tree"
    files = checkout.Checkout(repo, tree, tmp_path / "index")
    files.reset(repo.head())
    for file in tree.rglob("*"):  # Git cannot vouch for a file that is as young as its index.
        os.utime(file, (1, 1))
    files.git("update-index", "--refresh")
    (tree / "solution.py").write_text("COST = 1\n")
    (tree / "bench.py").unlink()
    (tree / "new.py").write_text("NEW = 1\n")
    searched, search = {}, checkout.leaks_in_edit

    def noting(repo, folder, changed, new, start):
        searched.update(changed=dict(changed), new=new)
        return search(repo, folder, changed, new, start)

    monkeypatch.setattr(checkout, "leaks_in_edit", noting)
    files.write_tree(list)
    before = {path: repo.resolve(f"HEAD:{path}") for path in ("solution.py", "bench.py")}
    assert searched == {"changed": before, "new": ["new.py"]}


@pytest.mark.parametrize("large_index", [0, checkout.LARGE_INDEX])
@pytest.mark.parametrize(
    "edit",
    [
        "rm solution.py; mkdir solution.py; echo 1 > solution.py/inner.py",
        "rm -r folder; echo 1 > folder",
        "mv folder other; ln -s other folder",
        "rm solution.py; ln -s bench.py solution.py",
        "chmod +x solution.py; touch -d 2001-01-01 bench.py",
        "echo 2 > 'folder/[a]*.py'; rm -- -b.py",
    ],
)
def test_the_tree_is_the_one_that_git_would_commit(bare, tmp_path, monkeypatch, edit, large_index):
    monkeypatch.setattr(checkout, "LARGE_INDEX", large_index)
    bare.commit({"folder/[a]*.py": "1\n", "folder/a.py": "1\n", "-b.py": "1\n"})
    repo, tree = Repo.at(bare.root), tmp_path / "tree"
    files = checkout.Checkout(repo, tree, tmp_path / "index")
    files.reset(repo.head())
    shell(edit, tree)
    stored, _ = files.write_tree(list)
    files.git("add", "--all")
    assert stored == files.git("write-tree").decode().strip() != repo.tree_of("HEAD")
