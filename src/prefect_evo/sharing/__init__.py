"""A study that travels: to a git remote or a file, and back."""
