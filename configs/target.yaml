# Reaching 120 in mini, from the reward for that alone. Keys left out are those of default.yaml.
rules: mini
target: 120
total_timesteps: 5_000_000
net_arch: [128, 128, 128]
n_envs: 512
n_steps: 4
batch_size: 512
vf_coef: 60
ent_coef: 0.1
validations: 10
