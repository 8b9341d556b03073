"""What follows a move: one sample, every outcome, or the whole game as a table."""
