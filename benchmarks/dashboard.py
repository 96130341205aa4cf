"""From opening the dashboard on 5,000 experiments to a drawn chart, tree and list, and then to a search."""

import json
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from large_study import grow
from playwright.sync_api import sync_playwright
from workbench import PEVO, pevo, scratch_repo


def first_view() -> tuple[float, float]:
    """With a new server and a new browser."""
    with subprocess.Popen([*PEVO, "dashboard", "--json"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                began = time.perf_counter()
                page.goto(url)
                page.wait_for_function("() => document.querySelector('#list [data-id=exp-5000]')")
                page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
                drawn = time.perf_counter()
                page.fill("#search", "number 1234,")
                page.wait_for_selector("#list [data-id=exp-1234]")
                return drawn - began, time.perf_counter() - began
        finally:
            server.terminate()


def main() -> None:
    with scratch_repo({"cost": "100\n"}):
        pevo("init", "--benchmark", "cat cost", "--goal", "min", "--edit", "cost")
        opened = pevo("new")
        Path(opened["workspace"], "cost").write_text("90\n")
        pevo("run", opened["id"])
        grow(Path.cwd(), 5000)
        for name, times in zip(
            ("drawn", "searched"), zip(*(first_view() for _ in range(5)), strict=True), strict=True
        ):
            print(f"{name}: median {statistics.median(times):.2f} s, at most {max(times):.2f} s")


if __name__ == "__main__":
    main()
