"""Measuring in sandboxes. They need a shell, git and tar; the verdict is worked out at home."""
