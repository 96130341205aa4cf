"""Putting our skills, roles and hooks into a host, and taking them out again."""
