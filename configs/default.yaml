# Two to five minutes. Every key is here with its default, so a recipe of your own
# needs only the keys that differ. docs/training.md explains each.
algorithm: ppo
game: solitaire
rules: classic
target: null
total_timesteps: 12_000_000
seed: 0
start_from: null
last_turns: 4

net_arch: [192, 192, 192]
merge_duplicate_keeps: true
share_keep_weights: false

n_envs: 1024
n_steps: 8
batch_size: 2048
n_epochs: 1
gamma: 1.0
gae_lambda: 0.1  # dice noise swamps long returns, so lean on the critic
clip_range: 0.2
vf_coef: 12.0
ent_coef: 0.2
ent_decay: linear

optimizer: muon
learning_rate: 1e-2
learning_rate_decay: linear
warmup: 0.02
weight_decay: 0.01
max_grad_norm: 1.0

validations: 20
validation_games: 2000
chart_points: 40
checkpoint_seconds: 30
keep_checkpoints: 0
device: cpu
backend: auto
compile: false
threads: auto
precision: auto
