"""Running a command so that it can change only its workspace, and read no credential.

These files also run on SSH hosts, and before every command. So they need only Python 3.6 and its
standard library, and import as little of it as they can. docs/unattended.md says what holds.
"""
