# The included `ppo` for the official rules: about two hours on one core.
rules: official
total_timesteps: 400_000_000
net_arch: [256, 256, 256]
n_steps: 16
batch_size: 8192
ent_coef: 0.15
learning_rate: 4e-3
warmup: 0.002
weight_decay: 0.005
validations: 50
validation_games: 4000
