"""The dashboard in a real Chromium. Its server is a thread of the tests, and they share one browser."""

import contextlib
import shutil
import socket
import threading
from urllib.parse import urlencode

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from prefect_evo.dashboard.app import create_app
from support.server import free_port, wait_until

SCRIPT = "<script>window.owned = 1</script><img src=x onerror='window.owned = 1'>"
PHONE = {"viewport": {"width": 380, "height": 700}, "color_scheme": "dark"}
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
"""The headless shell opens a page with a fraction of the whole browser's work."""
_PATIENCE = 120_000

expect.set_options(timeout=_PATIENCE)


@contextlib.contextmanager
def launched():
    if not CHROMIUM:
        pytest.skip("it needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


class Dashboard:
    """It serves `roots`, and notes each console error and each request to another origin."""

    def __init__(self, browser, root):
        self.roots, self.trouble = [str(root)], []
        self._browser, self._port, self._pages = browser, free_port(), []
        self.origin = f"http://127.0.0.1:{self._port}"
        self.start()

    def start(self):
        config = uvicorn.Config(create_app(lambda: self.roots, "token"), log_config=None)
        self._server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", self._port))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def url(self, **address):
        return f"{self.origin}/?token=token#{urlencode(address)}"

    def open(self, options=None, **address):
        return self.visit(self.url(**address), options)

    def visit(self, url, options=None):
        page, own = self._browser.new_page(**options or {}), (self.origin, "blob:", "data:", url)
        page.set_default_timeout(_PATIENCE)
        page.on("console", self._note)
        page.on("pageerror", lambda error: self.trouble.append(error))
        page.on("request", lambda sent: sent.url.startswith(own) or self.trouble.append(sent.url))
        page.goto(url)
        self._pages.append(page)
        return page

    def close(self):
        self.trouble += ["a script of the study ran" for page in self._pages if page.evaluate("window.owned")]
        for page in self._pages:
            page.close()
        self.stop()

    def _note(self, message):
        """The browser logs each refusal of the server as an error too."""
        if message.type == "error" and "/api/" not in message.location["url"]:
            self.trouble.append(message.text)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def go_to(page, view):
    page.get_by_role("link", name=view, exact=True).click()


def section(page, title):
    return page.get_by_role("region", name=title, exact=True)


def finding(page, title):
    return page.locator(f"[data-finding={title}]")


def rows(locator):
    """The texts of a table's cells, once it has any."""
    locator.locator("tbody tr").first.wait_for(state="attached")
    return locator.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )


def scrolls_sideways(page):
    return page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('dialog[open]')]"
        ".some(one => one.scrollWidth > one.clientWidth)"
    )
