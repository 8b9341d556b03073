"""The PPO learner: its networks in torch, its update, and the games that it trains on."""
