rules: tiny
total_timesteps: 512
net_arch: [8]
n_envs: 16
n_steps: 8
batch_size: 64
