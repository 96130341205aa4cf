"""Starts the Python player."""

import sys
from importlib import import_module

if __name__ == "__main__":
    import_module("pevo_replay.player").main(*sys.argv[1:])
