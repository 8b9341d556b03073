"""Storing trained networks, and playing them without torch."""
