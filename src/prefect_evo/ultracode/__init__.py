"""Ultracode: one task, solved from several angles at once, criticised, and made into one answer."""
