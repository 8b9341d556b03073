"""Advice on one position, for `advise` and for the questions asked during a game."""
