"""The networks that we train."""
