"""Where Stable-Baselines3's saved models find our policy."""

from yahtzee_agents.algorithms.learner import YahtzeePolicy as YahtzeePolicy
