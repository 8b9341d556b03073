"""Ranking the moves of one position: by points, for a target or for the win."""
