# The reference learner that plays for a target. docs/benchmark.md has the protocol and the results.
recipe: target
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
set: {validations: 20, validation_games: 200, chart_points: 0}
variants:
  ppo: {rules: mini, target: 120, total_timesteps: 5_000_000}
