"""Learning curves from any training loop: as data, in CSV files and in pictures."""
