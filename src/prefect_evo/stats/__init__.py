"""The decision engine: paired gains, a design, a question and `decide`. It is pure, and runs nothing."""
