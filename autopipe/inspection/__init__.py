"""Look into a fitted model and its search: its parts, feature importance and the leaderboard."""
