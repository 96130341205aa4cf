"""The place for code that runs inside a host. It may import the standard library only."""
