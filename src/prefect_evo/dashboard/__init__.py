"""The search in a browser. It reads and steers through the store, so it needs no Prefect server."""
