"""Trained networks as agents. Each makes the legal move with the highest logit."""

import numpy as np

from yahtzee_agents.players.networks.mlp import ADVANTAGE_SCALE, Mlp
from yahtzee_agents.players.networks.table_features import is_corrected, read_table
from yahtzee_agents.players.protocol import CannotPlayError, best_legal, softmax
from yahtzee_agents.support.blas import one_thread
from yahtzee_env.observation.decoding import as_batch, rolls_of
from yahtzee_env.observation.layout import Layout
from yahtzee_env.support.arrays import Array, Bools, Floats


class NetworkAgent:
    algorithm = "ppo"  # what trained it, which says what its logits mean

    def __init__(self, network: Mlp, merges_keeps: bool = True) -> None:
        self.network, self._layout, self._merges_keeps = network, network.layout, merges_keeps
        self.rules = network.layout.rulebook.rules

    def act(self, observations: Floats, masks: Bools) -> Array:
        with one_thread():
            logits = self.logits(as_batch(observations, self._layout))
        return best_legal(logits.reshape(np.shape(masks)), masks)

    def logits(self, batch: Floats) -> Floats:
        return self.network.logits(
            self.network.hidden(batch[:, : self._layout.size]), rolls_of(batch, self._layout)
        )

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        layout, offered = self._layout, self._offered(observations, masks)
        own = observations[:, : layout.size]
        with one_thread():
            logits = self.logits(observations)
            value = self.network.points_to_come(self.network.hidden(own), own)
        if self.algorithm == "dqn":
            advantages = logits - logits.mean(axis=1, keepdims=True, where=offered)
            scale = ADVANTAGE_SCALE * layout.points_scale
            return {"move_values": value[:, None] + scale * advantages}
        is_policy = self.algorithm in ("ppo", "a2c")
        return {"probabilities": softmax(logits, offered), "value": value} if is_policy else {}

    def _offered(self, observations: Floats, masks: Bools) -> Bools:
        """The actions that it chose among in training."""
        book, offered = self._layout.rulebook, masks.copy()
        if self._merges_keeps:
            rolls = rolls_of(observations, self._layout)
            offered[:, : book.n_keep_actions] &= book.hands.is_first_keep[rolls]
        return offered


def check_sees_target(width: int, layout: Layout, target: int) -> None:
    if width != layout.size + 1:
        raise CannotPlayError(
            f"It learned to reach a score of {target}, so it plays only alone and for a target, "
            "as in evaluate and review."
        )


class TargetAgent(NetworkAgent):
    """It reads the points still needed, so it can play for other targets than its own."""

    def __init__(self, network: Mlp, merges_keeps: bool, target: int) -> None:
        super().__init__(network, merges_keeps)
        self.target = target

    def logits(self, batch: Floats) -> Floats:
        check_sees_target(batch.shape[1], self._layout, self.target)
        return self.network.logits(self.network.hidden(batch), rolls_of(batch, self._layout))

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        with one_thread():
            logits = self.logits(observations)
        return {"probabilities": softmax(logits, self._offered(observations, masks))}


class CorrectedAgent(NetworkAgent):
    """A solitaire network, with a second network that corrects its last turns against rivals."""

    sees_table = True

    def __init__(
        self, base: Mlp, correction: Mlp, last_turns: int, merges_keeps: bool = True
    ) -> None:
        super().__init__(base, merges_keeps)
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
