# Masked DQN, in about five minutes on one core. docs/training.md explains each key.
algorithm: dqn
total_timesteps: 7_000_000
net_arch: [128, 128, 128]
n_envs: 512
n_steps: 4
learning_rate: 8e-3
weight_decay: 0.05

merge_duplicate_keeps: true
buffer_size: 500_000
learning_starts: 0
batch_size: 1024
gradient_steps: 2  # so a step is replayed once, on average
gamma: 1.0
double_q: false
target_update_interval: 2048
tau: 0.2
exploration_initial_eps: 0.15
exploration_final_eps: 0.0
exploration_fraction: 1.0
max_grad_norm: 10.0
