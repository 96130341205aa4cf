"""Taking a win out of its study: onto the branch as it is now, trimmed, and measured again."""
