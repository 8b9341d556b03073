"""A2C, masked: one gradient step on each rollout, with PPO's network."""
