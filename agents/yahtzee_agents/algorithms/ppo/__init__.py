"""PPO: its networks in torch, its update, and its self-play."""
