"""Judge, explain and look into a fitted model and its search."""
