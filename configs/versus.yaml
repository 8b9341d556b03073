# The shipped `ppo-versus`: self-play on wins alone, from the weights of `ppo`.
game: versus
start_from: ppo
last_turns: 3
total_timesteps: 14_000_000
net_arch: [128, 128, 128]
n_envs: 2048
batch_size: 2048
vf_coef: 100
ent_coef: 0.06
learning_rate: 5e-3
validations: 5
validation_games: 20_000
