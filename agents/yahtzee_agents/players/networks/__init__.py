"""Trained networks: their files, and their play. Nothing here needs torch."""
