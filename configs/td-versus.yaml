# Self-play for the win, on the cards' values from the shipped `td`. docs/learners.md explains it.
algorithm: td
game: versus
start_from: td
total_timesteps: 10_000_000
net_arch: [128, 128, 128]
learning_rate: 6e-3
warmup: 0.005
random_endings: 0.12
curves: 12
leads: 6
validations: 3
validation_games: 4200
