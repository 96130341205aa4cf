"""Experiments that a person, or their own coding agent, makes by hand."""
