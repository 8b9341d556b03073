"""The analysis of positions and games, and the pages that show it."""
