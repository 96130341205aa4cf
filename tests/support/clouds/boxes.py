"""Sandboxes as folders and processes of this machine."""

import contextlib
import json
import os
import shutil
import subprocess
import uuid
from dataclasses import dataclass
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import psutil

from support.server import Loopback


def kill_with(name, value):
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(name) == value:
                process.kill()


@dataclass
class Box:
    id: str
    home: Path
    labels: dict
    request: dict

    def run(self, argv, data=b""):
        env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "BOX": self.id}
        return subprocess.run(argv, input=data, cwd="/", env=env, capture_output=True)

    def write(self, path, data):
        assert path.startswith("/tmp/pevo-"), path
        Path(path).write_bytes(data)


class Boxes:
    def __init__(self, folder):
        self.folder = folder
        self.boxes, self.snapshots, self.made = {}, {}, []
        self.quota = 1000

    def create(self, labels, lifetime, image, request):
        """None if the quota is used up."""
        assert labels and 0 < lifetime <= 86400
        if len(self.boxes) >= self.quota:
            return None
        box = Box(name := f"sb-{uuid.uuid4().hex[:16]}", self.folder / name, labels, request)
        if image in self.snapshots:
            shutil.copytree(self.snapshots[image], box.home, symlinks=True)
        box.home.mkdir(parents=True, exist_ok=True)
        (box.home / ".profile").write_text(f"PATH='{os.environ['PATH']}'; echo Welcome: you")
        self.boxes[name] = box
        self.made.append(box)
        return box

    def snapshot(self, name, prefix):
        image = f"{prefix}{uuid.uuid4().hex[:12]}"
        self.snapshots[image] = shutil.copytree(self.boxes[name].home, self.folder / image, symlinks=True)
        return image

    def labelled(self, labels):
        assert labels, "a search must be narrowed"
        return [box for box in list(self.boxes.values()) if labels.items() <= box.labels.items()]

    def alive(self):
        return list(self.boxes)

    def lose(self, name):
        if box := self.boxes.pop(name, None):
            kill_with("BOX", name)
            shutil.rmtree(box.home, ignore_errors=True)


class Service(Loopback):
    """`route` gets the request and the words of its path. What it does not know or take fails the test."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = []

    def __exit__(self, *error):
        super().__exit__(*error)
        for name in self.alive():
            self.lose(name)
        assert not self.faults, self.faults


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        url = urlsplit(self.path)
        self.query, self.body = (
            dict(parse_qsl(url.query)),
            self.rfile.read(int(self.headers["Content-Length"] or 0)),
        )
        while self.headers["Transfer-Encoding"]:
            size = int(self.rfile.readline(), 16)
            self.body += self.rfile.read(size + 2)[:size]
            if not size:
                break
        try:
            status, body, *kind = self.server.route(self, [self.command, *url.path.strip("/").split("/")])
        except Exception as error:  # noqa: BLE001
            self.server.faults.append((self.command, self.path, error))
            status, body, kind = 400, {"message": repr(error)}, []
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind[0] if kind else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def json(self):
        return json.loads(self.body or b"{}")

    def upload(self):
        if "multipart" not in self.headers["Content-Type"]:
            return self.body
        form = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode())
        return self.body.partition(b"\r\n\r\n")[2].rpartition(f"\r\n--{form.get_boundary()}--".encode())[0]

    def log_message(self, *args):
        pass
