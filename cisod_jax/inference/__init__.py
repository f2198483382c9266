"""Loading a finished model and predicting with it."""
