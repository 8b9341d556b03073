"""Ranking and explaining moves, for advice, hints, reviews and reports."""
