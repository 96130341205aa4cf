"""Reading scores from a benchmark's output."""
