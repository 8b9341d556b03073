"""Optuna tunes PPO on the tiny game, and stops the runs that fall behind.

Run: pip install optuna, then python examples/tune_with_optuna.py [TRIALS] [STEPS]
"""

import argparse
from typing import Any

import optuna

from yahtzee_agents import evaluate, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("trials", nargs="?", type=int, default=20)
parser.add_argument("steps", nargs="?", type=int, default=100_000)
args = parser.parse_args()
TRIALS, STEPS = args.trials, args.steps


def objective(trial: optuna.Trial) -> float:
    settings = {
        "total_timesteps": STEPS,
        "learning_rate": trial.suggest_float("learning_rate", 1e-4, 1e-1, log=True),
        "ent_coef": trial.suggest_float("ent_coef", 1e-2, 3, log=True),
        "gae_lambda": trial.suggest_float("gae_lambda", 0, 1),
    }
    scores: dict[int, float] = {}

    def on_progress(progress: Any) -> None:
        latest = progress.figures  # of the last validation, and empty before the first
        if latest and latest["steps"] == progress.steps:
            scores[progress.steps] = latest["score"]
            trial.report(latest["score"], progress.steps)
            if progress.steps < progress.total_steps and trial.should_prune():
                raise optuna.TrialPruned  # the run is saved, and `resume` could go on with it

    trial.set_user_attr("folder", str(train("tiny", settings=settings, on_progress=on_progress)))
    return scores[max(scores)]


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(
    direction="maximize",
    sampler=optuna.samplers.TPESampler(seed=0),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=max(TRIALS // 5, 1)),
)
study.optimize(objective, n_trials=TRIALS)
pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
best = ", ".join(f"{key} {value:.3g}" for key, value in study.best_params.items())
print(f"{len(pruned)} of {TRIALS} trials were pruned. The best has {best}.")

# The winner was picked on the validation dice, so its score there is biased. Use new dice.
[agent] = evaluate(study.best_trial.user_attrs["folder"], min(STEPS, 100_000), seed=1)["agents"]
(low, high), (least, most) = agent["ci95"], agent["regret_ci95"]
print(f"mean {low:.2f} to {high:.2f}, regret {least:.3f} to {most:.3f}")
