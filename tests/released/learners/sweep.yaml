seeds: [3]
set: {validations: 1, validation_games: 4, chart_points: 0}
variants:
  Small PPO: {recipe: small.yaml}
  Small PPO, short-sighted: {recipe: small.yaml, gamma: 0.5}
  td: {algorithm: td, <<: &td {rules: tiny, total_timesteps: 512, net_arch: [8], n_envs: 16}}
  warm: {algorithm: td, <<: *td, start_from: base}
