set: {rules: tiny, net_arch: [4], n_envs: 4096, batch_size: 32768, validations: 1, validation_games: 2, chart_points: 0}
