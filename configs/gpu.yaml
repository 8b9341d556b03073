# For an NVIDIA GPU. Keys left out are those of default.yaml.
device: cuda
backend: torch
total_timesteps: 100_000_000
net_arch: [256, 256, 256]
n_envs: 4096
n_steps: 4
batch_size: 4096
ent_coef: 0.15
learning_rate: 5e-3
warmup: 0.006
weight_decay: 0.005
validations: 5
validation_games: 1000
