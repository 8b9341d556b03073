"""Observations, read back into the game's numbers and words."""

import functools
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game import engine
from yahtzee_env.game.engine import BONUSES_LEFT, FILLED, NO_DICE, ROLL, ROLLS_LEFT, TURN, UPPER
from yahtzee_env.game.rulebook import EMPTY_HAND, YAHTZEE_BONUS
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules, title
from yahtzee_env.game.scoring import count_open, has_box, upper_bonus
from yahtzee_env.game.settings import JOKERS
from yahtzee_env.game.targets import MAX_TARGET
from yahtzee_env.observation.encoding import (
    View,
    encode_seat,
    encode_solitaire,
    observations_of,
    packed_view,
)
from yahtzee_env.observation.layout import BONUSES_SCALE, Layout, layout_of
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import TOO_COARSE, InputError, as_array
from yahtzee_env.support.jit import Packed, jit, part

# A seat block is read into a card's three columns, and then the player's score.
SEAT_FILLED, SEAT_UPPER, SEAT_BONUSES_LEFT, SEAT_SCORE = range(4)
SEAT_CARD = slice(SEAT_SCORE)
_ALL_VALID = -1
_ROUNDING = np.float32(1e-3)  # the largest relative error of a copy in float16
_PAST_BFLOAT16 = 0xFFFF  # the bits of a float32 that bfloat16 lacks
_NOT_A_TABLE = "is not one that a table gives"


@part
def _read_filled(view: View, row: Floats, open_at: int) -> int:
    filled = 0
    for box in range(view.book.n_boxes):
        filled |= int(row[open_at + box] < 0.5) << box
    return filled


@part
def _read_count(value: float, scale: int, most: int) -> int:
    # Kernels don't check bounds, so no observation, however wrong, may lead outside a table.
    return int(min(value * scale + 0.5, most)) if value > 0 else 0


@part
def _agree(seen: Floats, encoded: Floats, size: int) -> bool:
    same = True
    for j in range(size):
        same &= abs(seen[j] - encoded[j]) <= _ROUNDING * (np.float32(1) + abs(encoded[j]))
    return same


@part
def _read_roll(view: View, observation: Floats) -> int:
    book, hand = view.book, EMPTY_HAND
    for die in range(book.dice):
        shown = -1
        for face in range(book.faces):
            shown = face if observation[die * book.faces + face] > 0.5 else shown
        if shown < 0:
            return NO_DICE
        hand = int(book.with_die[hand, shown])
    return hand - book.n_keeps


@jit
def _read_rolls(views: Packed[View], observations: Floats, out: Ints) -> None:
    for i in range(len(observations)):
        out[i] = _read_roll(views[0], observations[i])


@jit
def _read_states(views: Packed[View], observations: Floats, states: Ints, encoded: Floats) -> int:
    """Fill in the MDP state's fields. Returns the first invalid observation, or _ALL_VALID.

    An observation is valid if encoding its state, into `encoded`, gives the same numbers.
    """
    view = views[0]
    book, at = view.book, view.at
    for i in range(len(observations)):
        seen, state = observations[i], states[i]
        state[ROLL], state[ROLLS_LEFT] = _read_roll(view, seen), 0
        for rolls in range(book.rerolls + 1):
            if seen[at.rolls_left + rolls] > 0.5:
                state[ROLLS_LEFT] = rolls
        state[FILLED] = _read_filled(view, seen, at.open)
        state[TURN] = book.n_boxes - count_open(book, state[FILLED])
        state[UPPER] = _read_count(seen[at.upper_total], book.upper_target, book.upper_target)
        state[BONUSES_LEFT] = _read_count(seen[at.yahtzee_bonuses], BONUSES_SCALE, book.bonus_limit)
        encode_solitaire(view, state, encoded)
        if not _agree(seen, encoded, view.own_size):
            return i
    return _ALL_VALID


@part
def _read_seat(view: View, block: Floats) -> tuple[int, int, int, int]:
    """The columns SEAT_FILLED to SEAT_SCORE."""
    book, at, upper = view.book, view.seat_at, 0
    for u in range(view.n_upper):
        points = block[at.points + view.upper_box[u]]
        upper += _read_count(points, view.points_scale, view.points_scale)
    bonuses = _read_count(block[at.yahtzee_bonuses], BONUSES_SCALE, book.n_boxes - 1)
    score = _read_count(block[at.total], view.total_scale, view.top_score)
    return _read_filled(view, block, at.open), min(upper, book.upper_target), bonuses, score


@jit
def _read_seats(views: Packed[View], blocks: Floats, out: Ints) -> None:
    for i in range(len(blocks)):
        row = out[i]
        row[SEAT_FILLED], row[SEAT_UPPER], row[SEAT_BONUSES_LEFT], row[SEAT_SCORE] = _read_seat(
            views[0], blocks[i]
        )


@part
def _read_card(view: View, block: Floats, state: Ints, encoded: Floats) -> bool:
    """Fill in a seat's card. Returns whether its total adds up, and it encodes to `block`."""
    book, scale = view.book, view.points_scale
    state[FILLED], state[UPPER], state[BONUSES_LEFT], state[engine.SCORE] = _read_seat(view, block)
    state[TURN] = book.n_boxes - count_open(book, state[FILLED])
    from_bonuses = state[engine.SCORE] - upper_bonus(book, state[UPPER])
    for box in range(book.n_boxes):
        points = _read_count(block[view.seat_at.points + box], scale, scale)
        state[box] = points if has_box(state[FILLED], box) else engine.OPEN
        from_bonuses -= points
    encode_seat(view, state, encoded)
    adds_up = from_bonuses >= 0 and from_bonuses % YAHTZEE_BONUS == 0
    return adds_up and _agree(block, encoded, view.seat_size)


@jit
def _read_tables(views: Packed[View], observations: Floats, states: Ints, encoded: Floats) -> int:
    """Fill in every seat's card. Returns the first invalid observation, or _ALL_VALID."""
    view = views[0]
    for i in range(len(observations)):
        for seat in range(states.shape[1]):
            block = observations[i, view.own_size + seat * view.seat_size :]
            if not _read_card(view, block, states[i, seat], encoded):
                return i
    return _ALL_VALID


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
    states, encoded = (
        engine.new_states(layout.rulebook, len(batch), 1),
        np.empty(layout.size, np.float32),
    )
    return states, _read_states(packed_view(layout), batch, states[:, 0], encoded)


def states_of(observations: ArrayLike, layout: Layout, strict: bool = False) -> Ints:
    """[game, seat]: solitaire games with these observations. Refuses an invalid observation.

    Unless `strict`, they may come from other rules with the same card.
    """
    batch, rules = as_batch(observations, layout), layout.rulebook.rules
    states, invalid = _read(batch, layout)
    if invalid == _ALL_VALID:
        return states
    for other in _on_the_same_card(rules):
        states, their_invalid = _read(batch, layout_of(other))
        if their_invalid == _ALL_VALID and strict:
            raise InputError(
                f"Observation {invalid} comes from a game whose rules are not {title(rules)}."
            )
        if their_invalid == _ALL_VALID:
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
    _read_rolls(packed_view(layout), batch, rolls)
    return rolls


def seat_blocks(batch: Floats, layout: Layout) -> Floats:
    """[observation, seat]: the blocks that follow a player's own part at a table."""
    return batch[:, layout.size :].reshape(len(batch), -1, layout.seat_size)


def seats_of(blocks: Floats, layout: Layout) -> Ints:
    """A row for each seat block, with the columns SEAT_FILLED to SEAT_SCORE."""
    rows = np.ascontiguousarray(blocks).reshape(-1, layout.seat_size)
    seats = np.empty((len(rows), 4), np.int64)
    _read_seats(packed_view(layout), rows, seats)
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
        rules: The game, as for `resolve_rules`. Any rules with the same card will do.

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
        dice=() if roll == NO_DICE else book.hands.rolls[roll],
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


def _refuse(rows: Bools, why: str) -> None:
    """`rows` has one or more flags for each observation."""
    if rows.any():
        raise InputError(f"Observation {rows.nonzero()[0][0]} {why}.")


def seat_states_of(batch: Floats, layout: Layout) -> Ints:
    """[game, seat]: the cards in the seat blocks, without dice. Refuses an invalid block."""
    states = engine.new_states(layout.rulebook, len(batch), layout.count_seats(batch.shape[1]))
    encoded = np.empty(layout.seat_size, np.float32)
    if (invalid := _read_tables(packed_view(layout), batch, states, encoded)) != _ALL_VALID:
        raise InputError(f"Observation {invalid} {_NOT_A_TABLE}: a seat block is not a valid card.")
    return states


def tables_of(batch: Floats, layout: Layout, strict: bool) -> Ints:
    """[game, seat]: the tables that these players see, each with its observer in seat 0.

    Refuses an invalid observation, as `states_of` does. It also refuses that of a player who is
    waiting, because it hides the dice and whose move it is.
    """
    book, players = layout.rulebook, layout.count_seats(batch.shape[1])
    if not 2 <= players <= engine.MAX_PLAYERS:
        raise InputError(
            f"A table has 2 to {engine.MAX_PLAYERS} players, and this observation shows {players}. "
            f"Are the game's rules {title(book.rules)}?"
        )
    own, states = mdp_states_of(batch, layout, strict), seat_states_of(batch, layout)
    _refuse(
        states[:, 0, engine.MDP_STATE[engine.MDP_CARD]] != own[:, engine.MDP_CARD],
        f"{_NOT_A_TABLE}: its first seat block is not the player's own card",
    )
    if strict:
        _refuse(
            states[..., BONUSES_LEFT] > book.bonus_limit,
            f"comes from a game whose rules are not {title(book.rules)}",
        )
    states[:, 0, engine.MDP_STATE] = own
    turns = states[..., TURN]
    _refuse(
        (turns < book.n_boxes) & (own[:, [engine.MDP_ROLL]] == NO_DICE),
        "is of a player who is waiting. Give that of the player to move, which shows the dice",
    )
    # The seats after the mover have had as many turns, and then from the starter on, one more.
    _refuse(
        (turns[:, 1:] < turns[:, :-1]) | (turns[:, 1:] > turns[:, :1] + 1),
        f"{_NOT_A_TABLE}: its players have not taken turns in order",
    )
    return states
