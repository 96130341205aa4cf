"""Running other programs so that none outlives us or floods us."""
