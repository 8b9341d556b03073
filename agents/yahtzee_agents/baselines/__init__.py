"""Players that do not learn."""
