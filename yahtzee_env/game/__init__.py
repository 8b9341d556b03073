"""The rules, and the engine that follows them."""
