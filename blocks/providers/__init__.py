"""Whatever starts sandboxes. Vendor SDKs load on use."""
