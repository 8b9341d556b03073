# About a minute, or less. Keys left out are those of default.yaml.
total_timesteps: 2_600_000
net_arch: [128, 128, 128]
share_keep_weights: true
n_envs: 512
batch_size: 1024
validations: 10
