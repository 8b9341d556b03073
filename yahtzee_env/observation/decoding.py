"""An observation, read back into the game's words."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game.engine import STATE_SIZE
from yahtzee_env.game.rules import (
    BOXES,
    JOKERS,
    MOST_BONUSES,
    N_ACTIONS,
    N_DICE,
    UPPER_TARGET,
    Rules,
    bonus_limit,
    joker_code,
)
from yahtzee_env.observation.encoding import ALL_TRUE, first_untrue, read_rolls
from yahtzee_env.observation.layout import (
    BONUSES_SCALE,
    OBSERVATION_SIZE,
    OBSERVATION_SLICES,
    POINTS_SCALE,
    SEAT_SIZE,
)
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, as_array


@dataclass(frozen=True)
class DecodedObservation:
    dice: tuple[int, ...]  # sorted; empty when it is not the player's move
    rolls_left: int
    open_boxes: tuple[str, ...]
    points: dict[str, int]  # what each box allowed now would pay, bonuses aside
    upper_total: int  # capped at 63
    yahtzee_bonuses_left: int


def as_batch(observations: ArrayLike) -> Floats:
    """One observation or many, solitaire or table, as the matrix that kernels read."""
    batch = np.atleast_2d(as_array("An observation", observations))
    seats, spare = divmod(batch.shape[-1] - OBSERVATION_SIZE, SEAT_SIZE)
    if batch.ndim != 2 or seats < 0 or spare:
        raise InputError(
            f"An observation holds {OBSERVATION_SIZE} numbers, and {SEAT_SIZE} more for each seat "
            f"at a table, but this has the shape {np.shape(observations)}."
        )
    return np.ascontiguousarray(batch, np.float32)


def true_batch(observations: ArrayLike, rules: Rules | None = None) -> Floats:
    """`as_batch`, refusing what no game gives under `rules`, or by default under any."""
    batch = as_batch(observations)
    jokers = np.arange(len(JOKERS)) if rules is None else np.array([joker_code(rules)])
    limit = MOST_BONUSES if rules is None else bonus_limit(rules)
    state, mask = np.zeros(STATE_SIZE, np.int64), np.empty(N_ACTIONS, np.int8)
    own = np.empty(OBSERVATION_SIZE, np.float32)
    if (untrue := first_untrue(batch, jokers, limit, state, own, mask)) == ALL_TRUE:
        return batch
    if rules is not None:
        true_batch(batch[untrue])
        raise InputError(f"Observation {untrue} comes from a game whose rules are not {rules}.")
    raise InputError(
        f"Observation {untrue} is not one that the game gives. It may have been scaled or "
        "normalised: use the environment's own."
    )


def rolls_of(batch: Floats) -> Ints:
    """Each observation's roll, or NO_DICE."""
    rolls = np.empty(len(batch), np.int64)
    read_rolls(batch, rolls)
    return rolls


def legal_moves(batch: Floats) -> Bools:
    """The masks that came with these observations."""
    may_roll = (batch[:, OBSERVATION_SLICES["rolls_left"]][:, 1:] > 0.5).any(axis=1, keepdims=True)
    allowed = batch[:, OBSERVATION_SLICES["allowed"]] > 0.5
    return np.hstack([may_roll.repeat(N_ACTIONS - len(BOXES), axis=1), allowed])


def decode_observation(observation: ArrayLike) -> DecodedObservation:
    """What one observation says about its own player."""
    batch = true_batch(observation)
    if len(batch) != 1:
        raise InputError(f"decode_observation takes one observation, not {len(batch)}.")
    part = {name: batch[0, where] for name, where in OBSERVATION_SLICES.items()}
    offers = zip(BOXES, part["allowed"].round(), part["points"].tolist(), strict=True)
    return DecodedObservation(
        dice=tuple((part["dice"].round().reshape(N_DICE, -1).nonzero()[1] + 1).tolist()),
        rolls_left=int(part["rolls_left"].argmax()),
        open_boxes=tuple(
            box for box, flag in zip(BOXES, part["open"].round(), strict=True) if flag
        ),
        points={box: round(points * POINTS_SCALE) for box, allowed, points in offers if allowed},
        upper_total=round(part["upper_total"].item() * UPPER_TARGET),
        yahtzee_bonuses_left=round(part["yahtzee_bonuses"].item() * BONUSES_SCALE),
    )
