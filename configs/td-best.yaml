# The shipped `td` for the official rules. Keys left out are those of td.yaml.
algorithm: td
rules: official
total_timesteps: 18_000_000  # 6M turns
net_arch: [112, 112, 112, 112]
n_envs: 256
learning_rate: 8e-3
warmup: 0.005
validations: 10
