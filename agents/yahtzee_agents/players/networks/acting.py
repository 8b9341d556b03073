"""Trained networks as agents. Each makes the move that it thinks likeliest."""

import numpy as np

from yahtzee_agents.players.networks.mlp import Mlp, Weights, one_thread
from yahtzee_agents.players.networks.table_reading import is_corrected, read_table
from yahtzee_agents.players.networks.weights import Architecture
from yahtzee_agents.players.protocol import Agent, best_legal
from yahtzee_env.game.rules import N_ACTIONS, Rules
from yahtzee_env.observation.decoding import as_batch, rolls_of
from yahtzee_env.observation.layout import OBSERVATION_SIZE
from yahtzee_env.support.arrays import Array, Bools, Floats


class NetworkAgent:
    def __init__(self, network: Mlp, rules: Rules) -> None:
        self.network, self.rules = network, rules

    def act(self, observations: Floats, masks: Bools) -> Array:
        with one_thread():
            logits = self.logits(as_batch(observations))
        return best_legal(logits.reshape(np.shape(masks)), masks)

    def logits(self, batch: Floats) -> Floats:
        return self.network.logits(
            self.network.hidden(batch[:, :OBSERVATION_SIZE]), rolls_of(batch)
        )


class CorrectedAgent(NetworkAgent):
    """A solitaire network, whose choices in the last turns at a table a second one corrects."""

    sees_table = True

    def __init__(self, base: Mlp, correction: Mlp, last_turns: int, rules: Rules) -> None:
        super().__init__(base, rules)
        self._correction, self._last_turns = correction, last_turns

    def logits(self, batch: Floats) -> Floats:
        late = is_corrected(batch, self._last_turns)
        logits = np.empty((len(batch), N_ACTIONS), np.float32)
        logits[~late] = super().logits(batch[~late])
        if late.any():
            reading = read_table(self.network, batch[late], self._last_turns)
            hidden = self._correction.hidden(reading.inputs)
            hidden[:, (hidden.shape[1] + 1) // 2 :] *= reading.inputs[:, -1:]
            logits[late] = reading.prior_logits + self._correction.logits(hidden, reading.rolls)
        return logits


def agent_of(weights: Weights, architecture: Architecture, rules: Rules) -> Agent:
    if architecture.base_net_arch is None:
        return NetworkAgent(Mlp(weights), rules)
    return CorrectedAgent(Mlp(weights, "base."), Mlp(weights), architecture.last_turns, rules)
