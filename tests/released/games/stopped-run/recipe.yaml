game: solitaire
rules:
  dice: 4
  faces: 7
  rolls: 4
  upper_target: 20
  upper_bonus: 10
  joker: forced
  max_yahtzee_bonuses: 1
  in_order: false
  boxes:
    Två par:
      alike: [2, 2]
      same_face: true
    run: {run: 3, pays: 15}
    lucky:
      shows: [1, 7]
      pays: all
    all alike:
      alike: [4]
      pays: 40
    chance: {}
    threes: {face: 3}
    sevens: {face: 7}
total_timesteps: 4096
seed: 3
start_from: null
last_turns: 4
net_arch: [8, 8]
merge_duplicate_keeps: true
n_envs: 32
n_steps: 16
batch_size: 256
n_epochs: 1
gamma: 1.0
gae_lambda: 0.1
clip_range: 0.2
vf_coef: 12.0
ent_coef: 0.2
ent_decay: linear
optimizer: muon
learning_rate: 0.01
learning_rate_decay: linear
warmup: 0.02
weight_decay: 0.01
max_grad_norm: 1.0
validations: 2
validation_games: 20
checkpoint_seconds: 30.0
device: cpu
threads: 1
