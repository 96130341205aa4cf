"""The flows that users run, from Python, the CLI or a deployment."""
