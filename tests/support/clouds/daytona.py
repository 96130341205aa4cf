import json
from pathlib import Path

from support.clouds import KEY
from support.clouds.boxes import Boxes, Service

GONE = 404, {"code": "NOT_FOUND", "message": "not found"}
WHEN = "2026-01-01T00:00:00Z"


class Daytona(Service, Boxes):
    def __init__(self, folder):
        Service.__init__(self)
        Boxes.__init__(self, folder)
        self.settings = ["daytona", "api_key=env:THE_PROVIDERS", "cpu=4"]
        self.env = {"DAYTONA_V2_API_URL": self.url}

    def route(self, request, words):
        key = request.headers["Authorization"].removeprefix("Bearer ")
        if key != KEY and not (words[1] == "toolbox" and key == f"token-{words[2]}"):
            return 401, {"code": "UNAUTHENTICATED", "message": f"invalid key {key}"}
        match words:
            case ["POST", "sandboxes"]:
                policy = (body := request.json())["lifecycle_policy"]
                assert policy["on_timeout"] == "delete"
                box = self.create(body["labels"], policy["timeout_seconds"], body.get("image"), body)
                return (
                    (201, self._view(box))
                    if box
                    else (429, {"code": "LIMIT_EXCEEDED", "message": "too many"})
                )
            case ["GET", "sandboxes", "search"]:
                labels = json.loads(request.query["labels"])
                found = [*map(self._view, self.labelled(labels))]
                return 200, {"sandboxes": found, "total": len(found), "total_relation": "eq"}
            case ["GET", "sandboxes", "batch-wait"]:
                return 200, {"sandboxes": []}
            case ["GET", "images", name]:
                return 200, _image(name)
            case ["DELETE", "images", name]:
                return (204, b"") if self.snapshots.pop(name, None) else GONE
            case [_, "sandboxes" | "toolbox", name, *_] if name not in self.boxes:
                return GONE
            case ["GET", "sandboxes", name]:
                return 200, self._view(self.boxes[name])
            case ["DELETE", "sandboxes", name]:
                self.lose(name)
                return 202, {"id": name, "status": "deleting"}
            case ["POST", "sandboxes", name, "images"]:
                return 202, {"id": self.snapshot(name, "img_"), "status": "pending"}
            case ["POST", "sandboxes", name, "access-token"]:
                token = {"access_token": f"token-{name}", "expires_at": "2100-01-01T00:00:00Z"}
                return 200, {**token, "operations": ["*"], "token_type": "Bearer"}
            case ["POST", "toolbox", name, "files", "upload"]:
                self.boxes[name].write(request.query["path"], data := request.upload())
                return 200, {"path": request.query["path"], "bytes": len(data)}
            case ["GET", "toolbox", name, "files", "download"]:
                assert request.query["path"].startswith("/tmp/pevo-")
                return 200, Path(request.query["path"]).read_bytes(), "application/octet-stream"
            case ["POST", "toolbox", name, "processes"]:
                done = self.boxes[name].run(request.json()["argv"])
                done.stdout = done.stdout[
                    -128 * 1024 :
                ]  # Its log is bounded, by a size that is not published.
                frame = {"channel": "stdout", "cursor": "1", "data": done.stdout.decode(), "timestamp": 1}
                logs = {"eof": True, "frames": [frame], "nextCursor": "1", "truncatedHead": False}
                return 201, {
                    **{
                        "id": "p",
                        "createdAt": WHEN,
                        "cwd": "/",
                        "keepLogs": "none",
                        "kind": "exec",
                        "stdin": "none",
                    },
                    **{"state": "terminal", "reason": "exited", "exitCode": done.returncode},
                    **{"truncatedHead": False, "logs": logs},
                }

    def _view(self, box):
        return {
            **{"id": box.id, "name": box.id, "labels": box.labels, "class": "linux", "status": "running"},
            **{"cpu": 1, "cores_max": 1, "disk_mib": 1, "memory_mib": 1, "port_map": [], "region_id": "eu"},
            **{
                "toolbox_proxy_url": f"{self.url}/toolbox",
                "cursor": "1",
                "created_at": WHEN,
                "updated_at": WHEN,
            },
        }


def _image(name):
    return {
        **{"id": name, "class": "linux", "status": "ready", "origin": "capture", "retention": "idle"},
        **{
            "created_at": WHEN,
            "updated_at": WHEN,
            "format_version": 1,
            "region_id": "eu",
            "region_ids": ["eu"],
        },
        **dict.fromkeys(("anonymous", "default", "deprecated", "format_outdated", "platform"), False),
    }
