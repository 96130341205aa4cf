"""The way in for hosts: `python -I -S run.py HOST`, with the host's event on stdin."""

import os
import sys

if __name__ == "__main__":
    try:
        sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        if sys.argv[1] == "--background":
            __import__("hooks.background", fromlist=["*"]).main(*sys.argv[2:])
        else:
            __import__("hooks.client", fromlist=["*"]).main(*sys.argv[1:])
    except Exception:
        if os.environ.get("PEVO_HOOK_DEBUG"):
            raise
    os._exit(0)  # Whatever happened, the host goes on.
