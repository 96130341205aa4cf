"""Starts the recorder or the line tracer in each Python process of a command, through `PYTHONPATH`."""

import atexit
import json
import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(folder, "..", "recording.json")) as file:
        options = json.load(file)
    _load_the_usual_one(folder)
    report = import_module(f"pevo_replay.{options['mode']}").start(options)

    def write() -> None:
        content = report()
        if content is not None:
            with open(os.path.join(folder, "..", options["out"], f"python-{os.getpid()}.json"), "w") as file:
                file.write(json.dumps(content, separators=(",", ":")))

    end = os._exit

    def write_and_exit(code: int) -> None:
        try:
            write()
        finally:
            end(code)

    atexit.register(write)
    vars(os)["_exit"] = write_and_exit  # The children of multiprocessing end that way.


def _load_the_usual_one(folder: str) -> None:
    spec = PathFinder.find_spec(__name__, [one for one in sys.path if os.path.abspath(one) != folder])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    start()
