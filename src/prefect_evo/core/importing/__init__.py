"""Studies from the work of other tools."""
