# About a minute on one core. Keys left out are those of default.yaml.
total_timesteps: 3_000_000
net_arch: [128, 128, 128]
n_envs: 512
n_steps: 8
batch_size: 1024
validations: 10
