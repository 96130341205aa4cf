"""The recorder, the line tracer and the player for Python 3.8 and later."""
