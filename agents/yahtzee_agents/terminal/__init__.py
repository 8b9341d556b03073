"""The game for people at a terminal, and advice on their positions."""
