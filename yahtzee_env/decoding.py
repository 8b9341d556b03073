"""An observation, read back into the game's words."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.arrays import Floats
from yahtzee_env.errors import InputError
from yahtzee_env.layout import (
    BONUSES_SCALE,
    OBSERVATION_SIZE,
    OBSERVATION_SLICES,
    POINTS_SCALE,
    SEAT_SIZE,
)
from yahtzee_env.rules import BOXES, N_DICE, UPPER_TARGET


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
    batch = np.ascontiguousarray(np.atleast_2d(observations), np.float32)
    seats, spare = divmod(batch.shape[-1] - OBSERVATION_SIZE, SEAT_SIZE)
    if batch.ndim != 2 or seats < 0 or spare:
        raise InputError(
            f"An observation holds {OBSERVATION_SIZE} numbers, and {SEAT_SIZE} more for each seat "
            f"at a table, but this has the shape {np.shape(observations)}."
        )
    return batch


def decode_observation(observation: ArrayLike) -> DecodedObservation:
    """What one observation says about its own player."""
    batch = as_batch(observation)
    if len(batch) != 1:
        raise InputError(f"decode_observation takes one observation, not {len(batch)}.")
    part = {name: batch[0, where] for name, where in OBSERVATION_SLICES.items()}
    offers = zip(BOXES, part["allowed"], part["points"].tolist(), strict=True)
    return DecodedObservation(
        dice=tuple((part["dice"].reshape(N_DICE, -1).nonzero()[1] + 1).tolist()),
        rolls_left=int(part["rolls_left"].argmax()),
        open_boxes=tuple(box for box, flag in zip(BOXES, part["open"], strict=True) if flag),
        points={box: round(points * POINTS_SCALE) for box, allowed, points in offers if allowed},
        upper_total=round(part["upper_total"].item() * UPPER_TARGET),
        yahtzee_bonuses_left=round(part["yahtzee_bonuses"].item() * BONUSES_SCALE),
    )
