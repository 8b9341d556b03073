# Masked A2C, in under five minutes on one core. docs/training.md explains each key.
algorithm: a2c
total_timesteps: 7_000_000
net_arch: [128, 128, 128]
n_envs: 256
n_steps: 8

merge_duplicate_keeps: true
gamma: 1.0
gae_lambda: 0.1
vf_coef: 12.0
ent_coef: 0.2
ent_decay: linear
max_grad_norm: 1.0
