"""Ask and tell, racing, the budget, the runner and checkpoints. Nothing here knows trees, masks or X."""
