"""Evaluating a commit by a list of stages. Values go in and values come out: nothing here opens the store."""
