"""A run from recipe to weights: its folder, loop, checkpoints, validation and charts."""
