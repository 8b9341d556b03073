"""The game for people, in the terminal."""
