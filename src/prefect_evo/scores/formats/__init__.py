"""The built-in score formats: one function for each benchmark tool, grouped by ecosystem."""
