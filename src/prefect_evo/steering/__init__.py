"""The user's control of a study: orders to a run, directives to agents, and pruning."""
