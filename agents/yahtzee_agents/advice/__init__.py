"""What is best in one position: for points, for a target or for the win."""
