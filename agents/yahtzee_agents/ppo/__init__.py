"""PPO: the policy, the trainer, and what a run leaves behind."""
