"""Talking to language models, through pydantic-ai. It is slow to import, so import these on use."""
