# Within 1% of perfect play, in about a minute. Keys left out are those of default.yaml.
rules: mini
total_timesteps: 1_800_000
net_arch: [128, 128, 128]
n_envs: 512
batch_size: 1024
ent_coef: 0.3
validations: 10
