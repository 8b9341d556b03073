"""The HTML pages: the report of an evaluation, and the review of a game."""
