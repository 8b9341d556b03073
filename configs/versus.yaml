# The shipped `ppo-versus`: self-play on wins alone, from the weights of `ppo`.
game: versus
start_from: ppo
last_turns: 4
total_timesteps: 12_000_000
net_arch: [128, 128]
n_envs: 2048
n_steps: 8
batch_size: 4096
gae_lambda: 0.3
vf_coef: 20
ent_coef: 0.02
learning_rate: 3e-3
validations: 6
validation_games: 20_000
