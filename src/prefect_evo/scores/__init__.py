"""Reading a score from what a benchmark wrote. A doubtful score is a failure, never a zero."""
