"""Exports for other tools: data sets of games, and trained policies."""
