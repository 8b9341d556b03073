"""Stable-Baselines3's models as agents."""
