# `gpu`, compiled and twenty times as long, for the official rules.
rules: official
device: cuda
backend: torch
compile: true
total_timesteps: 2_000_000_000
net_arch: [256, 256, 256]
n_envs: 4096
n_steps: 4
batch_size: 4096
ent_coef: 0.15
learning_rate: 5e-3
warmup: 0.0003
weight_decay: 0.005
validation_games: 4000
