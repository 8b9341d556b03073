recipe: target
seeds: [0, 1]
set: {target: 60}
variants:
  few: {n_envs: 64}
  many: {n_envs: 256, seeds: [7]}
