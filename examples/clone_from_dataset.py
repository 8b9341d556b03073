"""Imitation: clone the solver's moves from a data set. Run: python clone_from_dataset.py [GAMES]"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from yahtzee_agents import evaluate, write_dataset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("games", nargs="?", type=int, default=10_000)
games = parser.parse_args().games

RULES, EPOCHS, BATCH = "mini", 10, 256
torch.manual_seed(0)
torch.set_num_threads(1)

with tempfile.TemporaryDirectory() as folder:
    # Random moves lead where good play never goes, and the values still give the best move there.
    written = write_dataset("optimal", Path(folder, "games.npz"), games, 0, RULES, random_moves=0.1)
    with np.load(written["path"]) as data:
        seen, legal = torch.tensor(data["observations"]), torch.tensor(data["action_mask"]).bool()
        best = torch.tensor(data["move_values"].argmax(axis=1))

network = nn.Sequential(
    nn.Linear(seen.shape[1], 256),
    nn.SiLU(),
    nn.Linear(256, 256),
    nn.SiLU(),
    nn.Linear(256, legal.shape[1]),
)
optimiser = torch.optim.Adam(network.parameters())
batches = [rows for _ in range(EPOCHS) for rows in torch.split(torch.randperm(len(seen)), BATCH)]
for done, rows in enumerate(batches):
    optimiser.param_groups[0]["lr"] = 5e-3 * (1 - done / len(batches))
    logits = network(seen[rows]).masked_fill(~legal[rows], -torch.inf)
    optimiser.zero_grad()
    nn.functional.cross_entropy(logits, best[rows]).backward()  # type: ignore[no-untyped-call]
    optimiser.step()


class Clone:
    def act(self, observations: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        logits = network(torch.tensor(observations)).detach().numpy()
        return np.asarray(np.where(masks, logits, -np.inf).argmax(axis=1))


result = evaluate({"clone": Clone()}, games=games, rules=RULES)
(clone,) = result["agents"]
print(f"mean {clone['mean']:.2f} ± {clone['ci95'][1] - clone['mean']:.2f}", end=", ")
print(f"regret {clone['regret']:.2f}, perfect play {result['optimum']:.2f}")
