# The shipped `ppo` for the official rules: about an hour on one core.
rules: official
total_timesteps: 100_000_000
net_arch: [256, 256, 256]
n_steps: 16
batch_size: 4096
ent_coef: 0.15
learning_rate: 5e-3
warmup: 0.005
weight_decay: 0.005
validations: 50
validation_games: 4000
