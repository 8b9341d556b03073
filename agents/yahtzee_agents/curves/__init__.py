"""Learning curves, whatever trained them: as data, in CSV files and in pictures."""
