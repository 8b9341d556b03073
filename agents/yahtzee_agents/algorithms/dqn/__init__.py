"""DQN with action masks: it learns the value of each legal move from a replay buffer."""
