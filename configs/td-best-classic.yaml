# The shipped `td` for the classic rules. First run: yahtzee train td-best --out runs/td-official
algorithm: td
start_from: runs/td-official
total_timesteps: 4_500_000
net_arch: [112, 112, 112, 112]
n_envs: 256
learning_rate: 1.5e-3
validations: 5
