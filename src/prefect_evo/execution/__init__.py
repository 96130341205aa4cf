"""Executors, which run evaluations on this machine or on others."""
