"""Whatever edits a workspace."""
