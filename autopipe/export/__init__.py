"""Hand a fitted model over in a form that runs without autopipe."""
