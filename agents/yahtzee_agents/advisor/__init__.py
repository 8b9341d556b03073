"""`advise`: advice on a typed position or a saved game."""
