"""Recording the calls into the editable code, and replaying them, mutated, on two versions of it."""
