"""Positions and moves as people state and type them."""
