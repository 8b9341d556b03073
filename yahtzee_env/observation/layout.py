"""Where each part of an observation stands, its scale and its bounds. Frozen for `Yahtzee-v0`."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from yahtzee_env.game.rules import N_BOXES, N_DICE, N_FACES, N_UPPER, REROLLS, TOP_SCORE

POINTS_SCALE = 50
PAR_SCALE = 21
BONUSES_SCALE = 3
TOTAL_SCALE = 250
UPPER_BUCKET = 7
N_UPPER_BUCKETS = 9


class _Part(NamedTuple):
    size: int
    low: float = 0
    high: float = 1


_SOLITAIRE = {
    "dice": _Part(N_DICE * N_FACES),
    "counts": _Part(N_FACES * N_DICE),
    "rolls_left": _Part(REROLLS + 1),
    "open": _Part(N_BOXES),
    "allowed": _Part(N_BOXES),
    "points": _Part(N_BOXES),
    "upper_total": _Part(1),
    "upper_buckets": _Part(N_UPPER_BUCKETS),
    "upper_par": _Part(1, -3, 3),
    "upper_needs": _Part(N_UPPER),
    "upper_in_reach": _Part(1),
    "yahtzee_bonuses": _Part(1, 0, 4),
    "yahtzee_bonus_on": _Part(1),
    "turns_left": _Part(1),
}
_SEAT = {
    "open": _Part(N_BOXES),
    "points": _Part(N_BOXES),
    "yahtzee_bonuses": _Part(1, 0, 4),
    "total": _Part(1, 0, TOP_SCORE / TOTAL_SCALE),
    "turns_left": _Part(1),
}


def _slices(parts: dict[str, _Part]) -> Mapping[str, slice]:
    slices, start = {}, 0
    for name, part in parts.items():
        slices[name] = slice(start, start + part.size)
        start += part.size
    return MappingProxyType(slices)


OBSERVATION_SLICES = _slices(_SOLITAIRE)
SEAT_SLICES = _slices(_SEAT)
OBSERVATION_SIZE = sum(part.size for part in _SOLITAIRE.values())
SEAT_SIZE = sum(part.size for part in _SEAT.values())


def observation_space(seats: int = 0) -> Box:
    """The solitaire vector, followed by one block for each of `seats`."""
    parts = [*_SOLITAIRE.values(), *list(_SEAT.values()) * seats]
    sizes, lows, highs = zip(*parts, strict=True)
    return Box(
        np.repeat(lows, sizes).astype(np.float32), np.repeat(highs, sizes).astype(np.float32)
    )
