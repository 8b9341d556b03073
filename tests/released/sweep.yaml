recipe: recipe.yaml
seeds: [3]
set: {n_envs: 32}
variants:
  old: {n_steps: 16}
