"""A run from recipe to weights, sweeps of many runs, and the benchmark that compares them."""
