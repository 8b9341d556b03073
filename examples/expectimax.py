"""Expectimax, one turn deep and then deeper, on a rough value function for the rest of the game.

Run: python examples/expectimax.py [RULES] [GAMES]
"""

import argparse
from functools import partial

import numpy as np
from numpy.typing import NDArray

from yahtzee_agents import evaluate
from yahtzee_env import Cards, Model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rules", nargs="?", default="official")
parser.add_argument("games", nargs="?", type=int, default=10_000)
args = parser.parse_args()

model = Model(args.rules)
dice = {"dice": model.rules.dice, "faces": model.rules.faces, "rolls": model.rules.rolls}

# A box's par is what a turn played for that box alone can expect.
alone = [Model({**dice, "boxes": {name: box}}) for name, box in model.rules.boxes.items()]
pars = np.array([game.plan_turn({}, lambda cards: 0) for game in alone], float)


def par_values(cards: Cards) -> NDArray[np.float64]:
    """Assume that each open box will pay its par, and ignore the bonuses."""
    return np.asarray(cards.open @ pars)


class Expectimax:
    def __init__(self, turns: int) -> None:
        self.value_function = model.remember(par_values)
        for _ in range(turns - 1):
            # To look one turn further, value a card by planning its next turn on the old values.
            deeper = partial(model.plan_turn, worth=self.value_function)
            self.value_function = model.remember(deeper)

    def act(self, observations: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.asarray(model.plan(observations, self.value_function).argmax(axis=1))


agents = {f"{turns} deep": Expectimax(turns) for turns in (1, 2, 3, 5)}
for result in evaluate(agents, args.games, rules=model.rules)["agents"]:
    low, high = result["regret_ci95"]
    print(f"{result['name']}   regret {result['regret']:.2f} ({low:.2f} to {high:.2f})")
