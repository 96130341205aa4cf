"""The steps of the loop, one Prefect task a file. Each is a thin step over the core and the blocks."""
