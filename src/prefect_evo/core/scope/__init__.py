"""What an experiment may change."""
