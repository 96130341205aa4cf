"""A real Firefox, driven by WebDriver BiDi. Playwright drives only its own build of it."""

import contextlib
import itertools
import json
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

from support.server import wait_until

_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}
"""With no names and no proxy, its own services reach nothing."""


@contextlib.contextmanager
def launched(profile):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("it needs firefox")
    profile.mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    server = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = json.loads(wait_until(lambda: server.exists() and server.read_text()))["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", max_size=None, open_timeout=120) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


class Firefox:
    """One tab. It notes each error that the page logs or throws."""

    def __init__(self, socket):
        self._socket, self._numbers, self.trouble = socket, itertools.count(1), []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def visit(self, url):
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", context=self._tab, wait="complete")

    def evaluate(self, script):
        done = self._send(
            "script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True
        )
        assert done["type"] == "success", done
        return done["result"].get("value")

    def expect(self, selector, text=""):
        """Wait for an element that is drawn and has this text."""
        has_it = f"one => one.checkVisibility() && one.textContent.includes({json.dumps(text)})"
        wait_until(
            lambda: self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].some({has_it})")
        )

    def click(self, selector):
        self.expect(selector)
        middle = f"""{{
            const element = document.querySelector({json.dumps(selector)});
            element.scrollIntoView({{block: "center"}});
            const box = element.getBoundingClientRect();
            JSON.stringify({{x: Math.round(box.x + box.width / 2), y: Math.round(box.y + box.height / 2)}});
        }}"""
        move = {"type": "pointerMove", **json.loads(self.evaluate(middle))}
        self._act("pointer", move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})

    def press(self, key):
        self._act("key", {"type": "keyDown", "value": key}, {"type": "keyUp", "value": key})

    def _act(self, device, *actions):
        sources = [{"type": device, "id": device, "actions": actions}]
        self._send("input.performActions", context=self._tab, actions=sources)

    def _send(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv(120))).get("id") != number:
            if answer["params"]["level"] == "error":
                self.trouble.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]
