"""Connect the parts for one call of `fit`."""
