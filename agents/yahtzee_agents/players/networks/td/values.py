"""The value function: a card's expected points to come between turns, from a network."""

import functools
from collections.abc import Callable

import numpy as np

from yahtzee_agents.players.networks.layers import PRIOR_PER_BOX
from yahtzee_agents.players.networks.td.bonus_chances import bonus_chances
from yahtzee_env import Cards
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.support.arrays import Floats, Ints

Outputs = Callable[[Floats], Floats]  # a network, from rows of features to rows of outputs
# The unit of the network's output, as a share of the most that a box pays. Values must be accurate
# to a tenth of a point, and a small unit keeps them steady while the hidden layers take large
# steps.
_UNIT = 0.08
_DICE_PARTS = ("dice", "counts", "rolls_left", "allowed", "points")


@functools.lru_cache(maxsize=32)
def card_columns(layout: Layout) -> Ints:
    """The columns of an observation that do not depend on the dice."""
    return np.r_[*(at for name, at in layout.slices.items() if name not in _DICE_PARTS)]  # type: ignore[no-any-return]


def card_features(cards: Cards, with_chances: bool = False) -> Floats:
    seen = cards.observations.take(card_columns(layout_of(cards.rules)), axis=1)
    return np.hstack([seen, bonus_chances(cards)]) if with_chances else seen


def baseline_and_unit(cards: Cards) -> tuple[Floats, float]:
    """A card's value is the baseline, plus the unit times the network's output."""
    scale = layout_of(cards.rules).points_scale
    return PRIOR_PER_BOX * scale * cards.turns_left.astype(np.float32), _UNIT * scale


def card_value(outputs: Outputs, with_chances: bool, cards: Cards) -> Floats:
    baseline, unit = baseline_and_unit(cards)
    learned = outputs(card_features(cards, with_chances))[:, 0]
    return (baseline + unit * learned) * (cards.turns_left > 0)
