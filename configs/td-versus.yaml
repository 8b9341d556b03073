# The shipped `td-versus` for the official rules: self-play for the win, on the shipped `td`.
algorithm: td
game: versus
rules: official
start_from: td
total_timesteps: 12_000_000
net_arch: [96, 96, 96]
learning_rate: 1e-2
random_endings: 0.12
validations: 5
validation_games: 4200
