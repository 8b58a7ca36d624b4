"""Choose the final model from out-of-fold predictions, and refit it on every row."""
