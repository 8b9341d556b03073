"""Only `policy`, which saved models name. PPO itself is in `algorithms/ppo.py`."""
