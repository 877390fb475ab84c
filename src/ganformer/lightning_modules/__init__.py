"""What the Lightning trainer runs."""
