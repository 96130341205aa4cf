"""The evidence: typed records in SQLite, with logs beside them."""
