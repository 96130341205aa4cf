"""Where experiments are measured: starting a backend, its sandboxes and their providers."""
