"""Ranking the moves of one position, for `advise` and for the hints during a game."""
