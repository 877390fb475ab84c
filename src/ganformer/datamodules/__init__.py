"""What the Lightning trainer reads."""
