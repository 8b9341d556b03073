"""Only `policy`, which saved models name. The learner is in `algorithms/ppo`."""
