"""From two commits to a verdict. Values in, values out: nothing here opens the store."""
