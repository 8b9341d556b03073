"""Everything that makes moves, and how it is found by name."""
