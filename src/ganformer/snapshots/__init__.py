"""Reading the official programs' snapshots without running them."""
