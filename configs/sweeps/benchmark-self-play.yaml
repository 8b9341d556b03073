# The reference learners of self-play. docs/benchmark.md has the protocol and the results.
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
set:
  {game: versus, rules: tiny, total_timesteps: 1_000_000, keep_checkpoints: 5, validations: 5,
   validation_games: 200, chart_points: 0}
variants:
  ppo: {recipe: versus, net_arch: [64, 64], last_turns: 4}
  td: {recipe: td-versus}
