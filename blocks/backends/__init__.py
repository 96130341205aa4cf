"""Whatever hands out workspaces."""
