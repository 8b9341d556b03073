# The reference learners that play for points. docs/benchmark.md has the protocol and the results.
# A learner takes its own defaults, but for the recipe and the keys in its variant.
recipe: default
seeds: [0, 1, 2, 3, 4]
set: {validations: 20, validation_games: 200, chart_points: 0}
variants:
  ppo on tiny:
    <<: &tiny {rules: tiny, total_timesteps: 250_000, seeds: &ten [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
    recipe: tiny
  a2c on tiny:
    {<<: *tiny, algorithm: a2c, net_arch: [64, 64], n_steps: 2, learning_rate: 0.02, ent_coef: 0.6}
  dqn on tiny:
    <<: *tiny
    algorithm: dqn
    net_arch: [64, 64]
    n_envs: 256
    batch_size: 512
    gradient_steps: 4
    learning_rate: 0.015
    exploration_initial_eps: 0.5
    target_update_interval: 1024
    tau: 0.5
  td on tiny: {<<: *tiny, algorithm: td}

  ppo on mini:
    <<: &mini {rules: mini, total_timesteps: 1_500_000, seeds: *ten}
    recipe: mini
  a2c on mini: {<<: *mini, algorithm: a2c, n_steps: 4, ent_coef: 0.3}
  dqn on mini:
    <<: *mini
    algorithm: dqn
    learning_rate: 0.015
    weight_decay: 0.01
    exploration_initial_eps: 0.2
    buffer_size: 400_000
  td on mini: {<<: *mini, algorithm: td}

  ppo on classic:
    <<: &classic {rules: classic, total_timesteps: 4_000_000}
    recipe: quick
  a2c on classic: {<<: *classic, algorithm: a2c}
  dqn on classic: {<<: *classic, algorithm: dqn}
  td on classic: {<<: *classic, algorithm: td}

  ppo on yatzy:
    <<: &yatzy {rules: yatzy, total_timesteps: 4_000_000}
    recipe: quick
  a2c on yatzy: {<<: *yatzy, algorithm: a2c}
  dqn on yatzy: {<<: *yatzy, algorithm: dqn}
  td on yatzy: {<<: *yatzy, algorithm: td}

  ppo on maxi:
    <<: &maxi {rules: maxi, total_timesteps: 4_000_000}
    recipe: quick
  td on maxi: {<<: *maxi, algorithm: td, bonus_chances: true}
