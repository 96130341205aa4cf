"""What the product knows, without Prefect. Internal: it may change in any release."""
