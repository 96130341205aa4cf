"""How a project wants to be contributed to, as the files and the log of a commit show it."""
