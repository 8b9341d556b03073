"""Stock MaskablePPO learns to reach a score in `mini`.

A beginner never reaches a high target, and so is never rewarded. Here the target rises in stages.

    python examples/reach_a_target.py [STEPS_A_STAGE] [GAMES]
"""

import argparse

from sb3_contrib import MaskablePPO

from yahtzee_agents import evaluate, make_vec_env

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps_a_stage", nargs="?", type=int, default=500_000)
parser.add_argument("games", nargs="?", type=int, default=10_000)
args = parser.parse_args()

STAGES = (50, 80, 100, 120)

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
    model.observation_space = games.observation_space  # so that a saved model names this target
    model.learn(args.steps_a_stage)
    result = evaluate(model, args.games, seed=1)
    (agent,) = result["agents"]
    low, high = agent["target_ci95"]
    print(
        f"Target {target}: reached in {agent['target_rate']:.1%} ({low:.1%} to {high:.1%}) of "
        f"games, where perfect play has {result['optimum']:.1%}"
    )
