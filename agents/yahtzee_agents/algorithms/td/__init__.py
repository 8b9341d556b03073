"""`td`, a model-based learner: it learns afterstate values, and plans each turn exactly."""
