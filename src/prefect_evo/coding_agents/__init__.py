"""Agents, which edit a workspace or answer a question."""
