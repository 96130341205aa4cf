"""What models and hosts may spend, and how calls that run at once share it."""
