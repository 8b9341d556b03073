"""Trained networks as agents. Each makes the legal move with the highest logit."""

import numpy as np

from yahtzee_agents.players.networks.mlp import Mlp
from yahtzee_agents.players.networks.table_features import is_corrected, read_table
from yahtzee_agents.players.protocol import best_legal
from yahtzee_agents.support.blas import one_thread
from yahtzee_env.observation.decoding import as_batch, rolls_of
from yahtzee_env.support.arrays import Array, Bools, Floats


class NetworkAgent:
    def __init__(self, network: Mlp) -> None:
        self.network, self._layout = network, network.layout
        self.rules = network.layout.rulebook.rules

    def act(self, observations: Floats, masks: Bools) -> Array:
        with one_thread():
            logits = self.logits(as_batch(observations, self._layout))
        return best_legal(logits.reshape(np.shape(masks)), masks)

    def logits(self, batch: Floats) -> Floats:
        return self.network.logits(
            self.network.hidden(batch[:, : self._layout.size]), rolls_of(batch, self._layout)
        )


class CorrectedAgent(NetworkAgent):
    """A solitaire network, with a second network that corrects its last turns against rivals."""

    sees_table = True

    def __init__(self, base: Mlp, correction: Mlp, last_turns: int) -> None:
        super().__init__(base)
        self._correction, self._last_turns = correction, last_turns

    def logits(self, batch: Floats) -> Floats:
        late = is_corrected(batch, self._layout, self._last_turns)
        logits = np.empty((len(batch), self._layout.rulebook.n_actions), np.float32)
        logits[~late] = super().logits(batch[~late])
        if late.any():
            features = read_table(self.network, batch[late], self._last_turns)
            hidden = self._correction.hidden(features.inputs)
            hidden[:, (hidden.shape[1] + 1) // 2 :] *= features.inputs[:, -1:]
            logits[late] = features.prior_logits + self._correction.logits(hidden, features.rolls)
        return logits
