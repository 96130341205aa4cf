"""Profiles: the profilers that we know, their formats, and the hot spots in what they report."""
