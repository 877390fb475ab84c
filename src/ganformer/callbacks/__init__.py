"""When to measure and where to log."""
