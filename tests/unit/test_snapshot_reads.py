"""Storing an edit looks for secrets in the files that it changed, and opens no other."""

import os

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
