"""What other tools take from here: data sets of games, and trained policies."""
