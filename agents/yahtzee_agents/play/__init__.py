"""Games for people: the match, saved games, advice and the terminal."""
