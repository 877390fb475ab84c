"""Versioned files, written atomically."""
