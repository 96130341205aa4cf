"""Where measuring happens."""
