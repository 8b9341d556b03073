"""`advise`: from the position that a person types, or has saved, to advice on it."""
