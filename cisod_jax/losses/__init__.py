"""Arrays in, scalar out."""
