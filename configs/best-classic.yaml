# The shipped `ppo` for the classic rules. First run: yahtzee train best --out runs/best
start_from: runs/best
seed: 1
total_timesteps: 8_000_000
net_arch: [256, 256, 256]
n_steps: 16
batch_size: 8192
ent_coef: 0.015
learning_rate: 5e-4
weight_decay: 0
validations: 8
validation_games: 4000
