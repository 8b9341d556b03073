"""Observations, read back into the game's numbers and words."""

import functools
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game import engine
from yahtzee_env.game.batch import new_states
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules, title
from yahtzee_env.game.settings import JOKERS
from yahtzee_env.game.targets import MAX_TARGET
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.observation.mdp_states import observations_of
from yahtzee_env.observation.reading import ALL_VALID, read_rolls, read_seats, read_states
from yahtzee_env.observation.view import packed_view
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import TOO_COARSE, InputError, as_array

_PAST_BFLOAT16 = 0xFFFF  # the bits of a float32 that bfloat16 lacks


@dataclass(frozen=True)
class DecodedObservation:
    """What an observation says about its own player.

    Attributes:
        dice: The faces, sorted. Empty when it is not the player's move.
        rolls_left: The rolls left in this turn.
        open_boxes: The names of the boxes that are not yet filled.
        points: What each box that is allowed now would pay, without bonuses.
        upper_total: The total of the upper boxes, capped at the total that earns their bonus.
        yahtzee_bonuses_left: The Yahtzee bonuses that can still be earned.
        points_needed: The points still needed for the target, or None if the game has none.
    """

    dice: tuple[int, ...]
    rolls_left: int
    open_boxes: tuple[str, ...]
    points: dict[str, int]
    upper_total: int
    yahtzee_bonuses_left: int
    points_needed: int | None = None


def has_target(batch: Array, layout: Layout) -> bool:
    return bool(batch.shape[-1] == layout.size + 1)


def as_batch(observations: ArrayLike, layout: Layout) -> Floats:
    """One observation or many, from any of the environments, as the matrix that kernels read."""
    batch = np.atleast_2d(as_array("An observation", observations))
    seats, spare = divmod(batch.shape[-1] - layout.size, layout.seat_size)
    if batch.ndim != 2 or seats < 0 or (spare and not has_target(batch, layout)):
        raise InputError(
            f"An observation holds {layout.size} numbers, and {layout.seat_size} more for each "
            f"seat at a table or one for a target, but this has the shape "
            f"{np.shape(observations)}. Are the game's rules {title(layout.rulebook.rules)}?"
        )
    return np.ascontiguousarray(batch, np.float32)


def rows_of(observations: ArrayLike) -> slice:
    """The index that keeps a result's batch axis only if the observations had one."""
    return 0 if np.ndim(observations) == 1 else slice(None)  # type: ignore[return-value]


@functools.lru_cache(maxsize=8)
def _on_the_same_card(rules: Rules) -> list[Rules]:
    """Rules with the same card, which between them give every observation that it can have."""
    if layout_of(rules).rulebook.yahtzee_box is None:
        return [replace(rules, in_order=not rules.in_order)]
    return [
        replace(rules, joker=joker, max_yahtzee_bonuses=None, in_order=in_order)  # type: ignore[arg-type]
        for in_order, joker in product((False, True), JOKERS)
    ]


def _read(batch: Floats, layout: Layout) -> tuple[Ints, int]:
    states, encoded = new_states(layout.rulebook, len(batch), 1), np.empty(layout.size, np.float32)
    return states, read_states(packed_view(layout), batch, states[:, 0], encoded)


def states_of(observations: ArrayLike, layout: Layout, strict: bool = False) -> Ints:
    """[game, seat]: solitaire games with these observations. Refuses an invalid observation.

    Unless `strict`, they may come from other rules with the same card.
    """
    batch, rules = as_batch(observations, layout), layout.rulebook.rules
    states, invalid = _read(batch, layout)
    if invalid == ALL_VALID:
        return states
    for other in _on_the_same_card(rules):
        states, their_invalid = _read(batch, layout_of(other))
        if their_invalid == ALL_VALID and strict:
            raise InputError(
                f"Observation {invalid} comes from a game whose rules are not {title(rules)}."
            )
        if their_invalid == ALL_VALID:
            return states
    raise InputError(
        f"Observation {invalid} is not one that the game gives, under the rules {title(rules)}. "
        "It may have been scaled or normalised, or rounded to bfloat16: use the environment's own."
    )


def mdp_states_of(observations: ArrayLike, layout: Layout, strict: bool = False) -> Ints:
    """The MDP state of each observation, checked as by `states_of`."""
    return states_of(observations, layout, strict)[:, 0].take(engine.MDP_STATE, axis=1)


def rolls_of(batch: Floats, layout: Layout) -> Ints:
    """Each observation's roll, or NO_DICE."""
    rolls = np.empty(len(batch), np.int64)
    read_rolls(packed_view(layout), batch, rolls)
    return rolls


def seat_blocks(batch: Floats, layout: Layout) -> Floats:
    """[observation, seat]: the blocks that follow a player's own part at a table."""
    return batch[:, layout.size :].reshape(len(batch), -1, layout.seat_size)


def seats_of(blocks: Floats, layout: Layout) -> Ints:
    """A row for each seat block, with the columns SEAT_FILLED to SEAT_SCORE."""
    rows = np.ascontiguousarray(blocks).reshape(-1, layout.seat_size)
    seats = np.empty((len(rows), 4), np.int64)
    read_seats(packed_view(layout), rows, seats)
    return seats.reshape(*blocks.shape[:-1], 4)


def needed_of(batch: Floats, layout: Layout) -> Ints:
    """The points still needed for the target."""
    if not has_target(batch, layout):
        raise InputError(
            f"A target needs the {layout.size + 1} numbers of YahtzeeTarget-v0's observation, "
            f"which end in the points still needed, but this one has {batch.shape[-1]}."
        )
    needed = np.rint(batch[:, -1].astype(np.float64) * layout.total_scale)
    if (invalid := ~((needed >= 0) & (needed <= MAX_TARGET))).any():
        raise InputError(f"Observation {invalid.argmax()} does not end in the points still needed.")
    # No other entry repeats this one, so only the digits of the rest can show that it was rounded.
    if not (batch.view(np.uint32) & _PAST_BFLOAT16).any():
        exact = observations_of(states_of(batch, layout), layout)[0]
        if (np.column_stack([exact, needed / layout.total_scale]).astype("f4") != batch).any():
            raise InputError(f"These observations were rounded to {TOO_COARSE}")
    return needed.astype(np.int64)


def legal_moves(batch: Floats, layout: Layout) -> Bools:
    """The masks that came with these observations."""
    may_roll = (batch[:, layout.slices["rolls_left"]][:, 1:] > 0.5).any(axis=1, keepdims=True)
    allowed = batch[:, layout.slices["allowed"]] > 0.5
    return np.hstack([may_roll.repeat(layout.rulebook.n_keep_actions, axis=1), allowed])


def decode_observation(observation: ArrayLike, rules: RulesLike = "classic") -> DecodedObservation:
    """Read an observation back into dice, boxes and points.

    Args:
        observation: One observation, from any of the environments.
        rules: The game, in any form that `Model` takes. Any rules with the same card will do.

    Returns:
        A `DecodedObservation`.

    Raises:
        ValueError: If `rules` is invalid, or this is not one observation that the game gives.
    """
    layout = layout_of(resolve_rules(rules))
    batch, book = as_batch(observation, layout), layout.rulebook
    if len(batch) != 1:
        raise InputError(f"decode_observation takes one observation, not {len(batch)}.")
    roll, rolls_left, filled, upper, bonuses = mdp_states_of(batch, layout)[0].tolist()
    allowed, points = (batch[0, layout.slices[name]].tolist() for name in ("allowed", "points"))
    return DecodedObservation(
        dice=() if roll == engine.NO_DICE else book.hands.rolls[roll],
        rolls_left=rolls_left,
        open_boxes=tuple(name for box, name in enumerate(book.names) if not filled >> box & 1),
        points={
            name: round(points[box] * layout.points_scale)
            for box, name in enumerate(book.names)
            if allowed[box] > 0.5
        },
        upper_total=upper,
        yahtzee_bonuses_left=bonuses,
        points_needed=needed_of(batch, layout).item() if has_target(batch, layout) else None,
    )
