"""From opening the dashboard on 5,000 experiments to a drawn chart, tree and list, and then to a search.

The view that the dashboard opens on, the decision, is timed apart.
"""

import json
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from large_study import grow
from playwright.sync_api import sync_playwright
from workbench import PEVO, pevo, scratch_repo


def first_view(view: str, last: str) -> list[float]:
    """The seconds until the element `last` is drawn, with a new server and a new browser.

    Where there is a list, the seconds until a search has found its row follow.
    """
    with subprocess.Popen([*PEVO, "dashboard", "--json"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                began = time.perf_counter()
                page.goto(f"{url}#view={view}")
                page.wait_for_function("(last) => document.querySelector(last)", arg=last)
                page.wait_for_function("() => document.querySelector('.wins circle')")
                page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
                times = [time.perf_counter() - began]
                if view == "experiments":
                    page.fill("#search", "number 1234,")
                    page.wait_for_selector("#list [data-id=exp-1234]")
                    times.append(time.perf_counter() - began)
                return times
        finally:
            server.terminate()


def main() -> None:
    with scratch_repo({"cost": "100\n"}):
        pevo("init", "--benchmark", "cat cost", "--goal", "min", "--edit", "cost")
        opened = pevo("new")
        Path(opened["workspace"], "cost").write_text("90\n")
        pevo("run", opened["id"])
        grow(Path.cwd(), 5000)
        rounds = [
            [*first_view("experiments", "#list [data-id=exp-5000]"), *first_view("", ".decision")]
            for _ in range(5)
        ]
        for name, times in zip(("drawn", "searched", "decision"), zip(*rounds, strict=True), strict=True):
            print(f"{name}: median {statistics.median(times):.2f} s, at most {max(times):.2f} s")


if __name__ == "__main__":
    main()
