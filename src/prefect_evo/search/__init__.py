"""Growing the tree: where to branch, what to tell the agent, when to stop."""
