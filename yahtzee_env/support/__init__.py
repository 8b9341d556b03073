"""What the game needs that is not about the game."""
