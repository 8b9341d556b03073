"""What an agent sees: the layout, and the ways into and out of it."""
