"""Where each part of an observation stands, its scale and its bounds. Frozen for the `-v0` ids."""

import functools
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules

BONUSES_SCALE = 3
N_UPPER_BUCKETS = 9


class _Part(NamedTuple):
    size: int
    low: float = 0
    high: float = 1


def _slices(parts: dict[str, _Part]) -> Mapping[str, slice]:
    slices, start = {}, 0
    for name, part in parts.items():
        slices[name] = slice(start, start + part.size)
        start += part.size
    return MappingProxyType(slices)


class Layout:
    """Get one from `layout_of`. All rules with the same card have the same layout."""

    def __init__(self, rules: Rules) -> None:
        self.rulebook = book = rulebook_of(rules)
        self.points_scale = max(int(book.most_points.max()), 1)
        self.total_scale = self.points_scale * rules.dice
        self.par_scale = max(sum(book.boxes[box].face for box in book.upper), 1)
        self.par_count = rules.upper_target / self.par_scale  # of each face, to make the target
        widest_par = max(self.par_count, 1)
        bonuses = _Part(1, 0, max(book.most_bonuses / BONUSES_SCALE, 1))
        self._own = {
            "dice": _Part(rules.dice * rules.faces),
            "counts": _Part(rules.faces * rules.dice),
            "rolls_left": _Part(rules.rolls),
            "open": _Part(book.n_boxes),
            "allowed": _Part(book.n_boxes),
            "points": _Part(book.n_boxes),
            "upper_total": _Part(1),
            "upper_buckets": _Part(N_UPPER_BUCKETS),
            "upper_par": _Part(1, -widest_par, widest_par),
            "upper_needs": _Part(len(book.upper)),
            "upper_in_reach": _Part(1),
            "yahtzee_bonuses": bonuses,
            "yahtzee_bonus_on": _Part(1),
            "turns_left": _Part(1),
        }
        self._seat = {
            "open": _Part(book.n_boxes),
            "points": _Part(book.n_boxes),
            "yahtzee_bonuses": bonuses,
            "total": _Part(1, 0, max(book.top_score / self.total_scale, 1)),
            "turns_left": _Part(1),
        }
        self.slices, self.seat_slices = _slices(self._own), _slices(self._seat)
        self.size = sum(part.size for part in self._own.values())
        self.seat_size = sum(part.size for part in self._seat.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return layout_of, (self.rulebook.rules,)

    def space(self, seats: int = 0, target: int | None = None) -> "Box[Any]":
        """The solitaire vector, then a block for each of `seats` or the points still needed."""
        parts = [*self._own.values(), *list(self._seat.values()) * seats]
        if target is not None:
            parts.append(_Part(1, 0, max(target, self.rulebook.top_score, 1) / self.total_scale))
        sizes, lows, highs = zip(*parts, strict=True)
        return Box(
            np.repeat(lows, sizes).astype(np.float32), np.repeat(highs, sizes).astype(np.float32)
        )

    def count_seats(self, width: int) -> int:
        return (width - self.size) // self.seat_size


@functools.lru_cache(maxsize=32)
def layout_of(rules: Rules) -> Layout:
    return Layout(rules)


def observation_slices(rules: RulesLike = "classic") -> Mapping[str, slice]:
    """Name the parts of a game's observation.

    Args:
        rules: The game, in any form that `resolve_rules` takes.

    Returns:
        A read-only mapping from each part's name, such as `dice`, to its slice.

    Raises:
        ValueError: If `rules` names no valid game.
    """
    return layout_of(resolve_rules(rules)).slices


def seat_slices(rules: RulesLike = "classic") -> Mapping[str, slice]:
    """As `observation_slices`, for the parts of a seat's block at a table, such as `total`."""
    return layout_of(resolve_rules(rules)).seat_slices
