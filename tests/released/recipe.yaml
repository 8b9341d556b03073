rules: official
total_timesteps: 4096
seed: 3
net_arch: [8, 8]
n_envs: 32
n_steps: 16
batch_size: 256
validations: 2
validation_games: 20
