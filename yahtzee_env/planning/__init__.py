"""Best play within a turn, given a value for each scoring move."""
