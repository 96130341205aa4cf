"""The built-in providers of sandboxes."""
