"""Stock MaskablePPO learns to reach a score in `mini`.

A beginner never reaches a high target, and so is never rewarded. Here the target rises in stages.

    python examples/reach_a_target.py [STEPS_A_STAGE] [GAMES]
"""

import sys

from sb3_contrib import MaskablePPO

from yahtzee_agents import evaluate, make_vec_env

STAGES = (50, 80, 100, 120)
steps_a_stage = int(sys.argv[1]) if sys.argv[1:] else 500_000
graded_games = int(sys.argv[2]) if sys.argv[2:] else 10_000

model = MaskablePPO(
    "MlpPolicy",
    make_vec_env(256, "mini", target=STAGES[0]),
    learning_rate=0.003,
    n_steps=32,
    batch_size=1024,
    n_epochs=4,
    gamma=1,
    gae_lambda=0.9,
    ent_coef=0.01,
    seed=0,
)
for stage, target in enumerate(STAGES):
    games = make_vec_env(256, "mini", target=target)
    games.seed(stage)
    model.set_env(games)
    model.learn(steps_a_stage)
    result = evaluate(model, graded_games, seed=1, target=target)
    (agent,) = result["agents"]
    low, high = agent["target_ci95"]
    print(
        f"Target {target}: reached in {agent['target_rate']:.1%} ± {(high - low) / 2:.1%} of "
        f"games, where perfect play has {result['optimum']:.1%}"
    )
