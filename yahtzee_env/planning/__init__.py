"""Best play within a turn, for any worth of its endings."""
