# Run it in the project's folder, where examples.my_ppo can be imported.
recipe: quick
seeds: [0, 1, 2]
variants:
  ours: {}
  mine: {algorithm: "examples.my_ppo:MyPPO"}
