"""Running other programs so that none outlives us, floods us or leaks a secret."""
