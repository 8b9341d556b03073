# Model-based: learns the value of a card, and plans each turn. docs/training.md has the keys.
algorithm: td
total_timesteps: 3_000_000  # 1M turns, since a turn counts as one step for each of its rolls
net_arch: [96, 96, 96]
n_envs: 128
n_steps: 16
learning_rate: 2e-2
weight_decay: 0
random_endings: 0.25
bonus_chances: false
