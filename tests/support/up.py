"""`pevo up`, as a process of its own."""

import re
import signal
import uuid
from datetime import UTC, datetime

from support.server import Api, free_port, wait_until


class Up(Api):
    def __init__(self, project, *flags):
        self.project = project
        self.port = free_port()
        self.process = project.spawn("up", "--port", self.port, "--dashboard-port", free_port(), *flags)
        wait_until(lambda: "Ready." in self.output or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.output
        self.auth = (project.outside / "the state/auth").read_text()
        super().__init__(f"http://127.0.0.1:{self.port}/api", self.auth)

    @property
    def output(self):
        return (self.project.outside / "output").read_text()

    @property
    def dashboard_url(self):
        return self.output.partition("Dashboard:")[2].split()[0]

    def page(self, browser, url):
        """A page of the dashboard or of Prefect's UI, which reaches nothing but loopback."""
        page = browser.new_page()
        page.set_default_timeout(120_000)
        # With a function for a pattern, each request would wait until the test next calls Playwright.
        page.route(re.compile(r"^(?!\w+://127\.0\.0\.1)"), lambda route: route.abort())
        page.goto(url)
        return page

    def logged_in(self, browser):
        page = self.page(browser, self.url.removesuffix("/api"))
        page.locator("input[type=password]").fill(self.auth)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Blocks").first.wait_for()
        return page

    def child(self, word):
        return wait_until(lambda: [one for one in self.project.survivors() if word in one.argv])[0]

    def finished(self, flow, number):
        """The runs of a flow, once this many have ended."""

        def ended():
            runs = [run for run in self.flow_runs(flow) if run["end_time"]]
            return len(runs) >= number and runs

        return wait_until(ended)

    def send(self, name, **payload):
        resource, now = {"prefect.resource.id": "test"}, datetime.now(UTC).isoformat()
        self.post(
            "/events",
            [
                {
                    "id": str(uuid.uuid4()),
                    "occurred": now,
                    "event": name,
                    "resource": resource,
                    "payload": payload,
                }
            ],
        )

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 0 and "Traceback" not in self.output
        wait_until(lambda: not self.project.survivors(), 30)
