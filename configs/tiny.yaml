# Within 1% of perfect play, in seconds. Keys left out are those of default.yaml.
rules: tiny
total_timesteps: 250_000
net_arch: [64, 64]
n_envs: 512
n_steps: 4
batch_size: 512
ent_coef: 0.4
learning_rate: 2e-2
validations: 5
