# What makes PPO work here. The results are in docs/learners.md.
recipe: quick
seeds: [0, 1, 2]
variants:
  quick: {}
  lambda 0.95: {gae_lambda: 0.95}
  no entropy schedule: {ent_decay: constant}
  duplicate keeps: {merge_duplicate_keeps: false}
  adam: {optimizer: adam}
  stock settings:
    # Ten epochs of minibatches of 64 are slow, so these few steps take longer than the others.
    total_timesteps: 61_440
    n_envs: 1
    n_steps: 2048
    batch_size: 64
    n_epochs: 10
    gamma: 0.99
    gae_lambda: 0.95
    ent_coef: 0
    vf_coef: 1250  # SB3's 0.5, as our critic's errors count in fifties of points
    max_grad_norm: 0.5
    optimizer: adam
    learning_rate: 3e-4
    learning_rate_decay: constant
    warmup: 0
    weight_decay: 0
