"""Where measuring happens. Work is a function of a machine, so the same code runs on all of them."""
