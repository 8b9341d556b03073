"""Games for people: the match, saved games, advice, the terminal and the browser."""
