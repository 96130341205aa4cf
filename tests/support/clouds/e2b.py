import base64
import json
import struct
from urllib.parse import parse_qsl, unquote

from support.clouds import KEY
from support.clouds.boxes import Boxes, Service

GONE = 404, {"code": 404, "message": "sandbox not found"}


class E2b(Service, Boxes):
    def __init__(self, folder):
        Service.__init__(self)
        Boxes.__init__(self, folder)
        self.names = {}
        self.settings = ["e2b", "api_key=env:THE_PROVIDERS", "cpu=4"]
        self.env = {"E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url}

    def route(self, request, words):
        if name := request.headers["E2b-Sandbox-Id"]:
            return (
                self._inside(self.boxes[name], request, words) if name in self.boxes else (502, b"not found")
            )
        if (key := request.headers["X-API-Key"]) != KEY:
            return 401, {"code": 401, "message": f"Invalid API key {key}"}
        match words:
            case ["POST", "v2", "sandboxes"]:
                body = request.json()
                box = self.create(body["metadata"], body["timeout"], body.get("templateID"), body)
                return (201, _view(box)) if box else (429, {"code": 429, "message": "too many sandboxes"})
            case ["GET", "v2", "sandboxes"]:
                labels = {unquote(key): unquote(value) for key, value in parse_qsl(request.query["metadata"])}
                return 200, [*map(_view, self.labelled(labels))]
            case ["POST", "v2", "sandboxes", name, "connect"]:
                return (200, _view(self.boxes[name])) if name in self.boxes else GONE
            case ["POST", "sandboxes", name, "snapshots"]:
                self.names[image := self.snapshot(name, "snap")] = f"team/{request.json()['name']}:default"
                return 201, {"snapshotID": image, "names": [self.names[image]]}
            case ["GET", "snapshots"]:
                named = (one for one in self.snapshots if f"/{request.query['name']}:" in self.names[one])
                return 200, [{"snapshotID": image, "names": [self.names[image]]} for image in named]
            case ["DELETE", "templates", name]:
                return (204, b"") if self.snapshots.pop(name, None) else GONE
            case ["DELETE", "sandboxes", name]:
                found = name in self.boxes
                self.lose(name)
                return (204, b"") if found else GONE

    def _inside(self, box, request, words):
        assert request.headers["X-Access-Token"] == f"token-{box.id}"
        match words:
            case ["POST", "files"]:
                box.write(path := request.query["path"], request.upload())
                return 200, [{"name": "file", "type": "file", "path": path}]
            case ["POST", "process.Process", "Start"]:
                process = json.loads(request.body[5:])["process"]
                done = box.run([process["cmd"], *process["args"]])
                end = {"exitCode": done.returncode, "exited": True, "status": "ended"}
                events = [
                    {"start": {"pid": 1}},
                    {"data": {"stdout": base64.b64encode(done.stdout).decode()}},
                    {"end": end},
                ]
                frames = [*((0, json.dumps({"event": event}).encode()) for event in events), (2, b"{}")]
                stream = b"".join(struct.pack(">BI", flag, len(data)) + data for flag, data in frames)
                return 200, stream, "application/connect+json"


def _view(box):
    return {
        **{
            "sandboxID": box.id,
            "templateID": "base",
            "clientID": "c",
            "state": "running",
            "metadata": box.labels,
        },
        **{"envdVersion": "0.5.7", "envdAccessToken": f"token-{box.id}", "cpuCount": 2, "memoryMB": 512},
        **{"diskSizeMB": 1, "pausedRetentionSeconds": None, "expiresAt": None},
        **dict.fromkeys(("startedAt", "endAt"), "2026-01-01T00:00:00Z"),
    }
