"""Telling what a study found, and handing over its win."""
