"""The agents, and loading them by name."""
