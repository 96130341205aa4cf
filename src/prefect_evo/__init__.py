"""Coding agents try ideas in parallel; only changes that are provably better survive.

The public surface is listed in docs/reference.md. Importing this package imports nothing else,
so that commands which only read stay quick.
"""
