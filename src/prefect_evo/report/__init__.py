"""What a study found, as data, sentences, reports, events and artifacts."""
