# A few minutes on an H100. Keys left out are those of default.yaml.
rules: official
device: cuda
backend: torch
compile: true
total_timesteps: 2_000_000_000
net_arch: [256, 256, 256]
n_envs: 16384
n_steps: 4
batch_size: 16384
ent_coef: 0.1
learning_rate: 3e-3
warmup: 0.002
weight_decay: 0.005
validation_games: 4000
