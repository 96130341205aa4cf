"""Changing a workspace's files on an agent's behalf."""
