"""Trained networks as agents. Each makes the legal move with the highest logit."""

from typing import TYPE_CHECKING

import numpy as np

from yahtzee_agents.players.networks.table_features import is_corrected
from yahtzee_agents.players.protocol import CannotPlayError, best_legal, softmax
from yahtzee_env.observation.decoding import as_batch, rolls_of
from yahtzee_env.observation.layout import Layout
from yahtzee_env.support.arrays import Array, Bools, Floats

if TYPE_CHECKING:
    from yahtzee_agents.players.networks.actor_critic import Network, VersusNetwork

# DQN's advantages are small beside state values, so its actor's outputs are scaled down.
ADVANTAGE_SCALE = 0.07


class NetworkAgent:
    algorithm = "ppo"  # what trained it, which says what its logits mean

    def __init__(self, network: "Network") -> None:
        self.network, self._layout = network, network.layout
        self.rules = network.layout.rulebook.rules

    def act(self, observations: Floats, masks: Bools) -> Array:
        logits = self.logits(as_batch(observations, self._layout))
        return best_legal(logits.reshape(np.shape(masks)), masks)

    def logits(self, batch: Floats) -> Floats:
        return self.network.predict(batch)[1]

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        logits, offered = self.logits(observations), self._offered(observations, masks)
        network = getattr(self.network, "base", self.network)
        points_to_come = network.predict(observations)[2]
        if self.algorithm == "dqn":
            advantages = logits - logits.mean(axis=1, keepdims=True, where=offered)
            scale = ADVANTAGE_SCALE * self._layout.points_scale
            return {"move_values": points_to_come[:, None] + scale * advantages}
        probabilities = {"probabilities": softmax(logits, offered)}
        if network.architecture.code or network.architecture.target:  # its values are not points
            return probabilities
        return probabilities | {"value": points_to_come} if self.algorithm in ("ppo", "a2c") else {}

    def _offered(self, observations: Floats, masks: Bools) -> Bools:
        """The actions that it chose among in training."""
        book, offered = self._layout.rulebook, masks.copy()
        if self.network.architecture.merge_duplicate_keeps:
            rolls = rolls_of(observations, self._layout)
            offered[:, : book.n_keep_actions] &= book.hands.is_first_keep[rolls]
        return offered


def check_sees_target(width: int, layout: Layout, target: int | None) -> None:
    if width != layout.size + 1:
        raise CannotPlayError(
            f"It learned to reach a score of {target}, so it plays only alone and for a target, "
            "as in evaluate and review."
        )


class TargetAgent(NetworkAgent):
    """It reads the points still needed, so it can play for other targets than its own."""

    @property
    def learned_target(self) -> int | None:
        return self.network.architecture.target


class CorrectedAgent(NetworkAgent):
    """A solitaire network, with a second network that corrects its last turns against rivals."""

    network: "VersusNetwork"
    sees_table = True

    def logits(self, batch: Floats) -> Floats:
        late = is_corrected(batch, self._layout, self.network.architecture.last_turns)
        logits = np.empty((len(batch), self._layout.rulebook.n_actions), np.float32)
        for rows, network in (~late, self.network.base), (late, self.network):
            if rows.any():
                logits[rows] = network.predict(batch[rows])[1]
        return logits
