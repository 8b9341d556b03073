"""A table player's inputs and priors, computed with its frozen solitaire base network."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from yahtzee_agents.players.architecture import NEVER
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.observation.decoding import SEAT_CARD, legal_moves, rolls_of, seat_blocks, seats_of
from yahtzee_env.observation.layout import BONUSES_SCALE, Layout
from yahtzee_env.support.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from yahtzee_agents.players.networks import Network

# The base's logits grow far apart as its entropy decays. A log scale keeps their order, and brings
# the other moves close enough to be explored.
_PRIOR_SHARPNESS = 1.5
_BINDING_GAP = 1e4  # a gap between logits that no correction can close
_BASE_FEATURE_SIZE = 0.4  # about that of the other inputs
_STEPS = 32  # the inputs in each thermometer encoding
# In points, where the best box pays 50. Other games are scaled to that.
_BEST_BOX = 50
_TURN_DEVIATION = 9.0  # of one turn's points, for the critic's prior value
_TYPICAL_ROLL = (2, 3, 3, 4, 6)  # scaled to fit other dice


class _TrunkInputs(NamedTuple):
    """The correction's inputs, in order. The rival is the one expected to score most."""

    own_observation: Floats
    base_features: Floats
    offer_against_need: Floats  # for each allowed box: above 0 if it alone would pass the rival
    rivals_open_boxes: Floats
    rivals_bonus_on: Floats
    extra_turns: Floats  # own turns left, less the rival's
    points_needed: Floats  # to pass the rival, as a thermometer
    lead_steps: Floats  # the expected lead in standard deviations, as a thermometer
    lead: Floats  # the same as one number, which also gates half the hidden units


def count_inputs(layout: Layout, base_width: int) -> int:
    return layout.size + base_width + 2 * layout.rulebook.n_boxes + 3 + 2 * _STEPS


def _thermometer(number: Floats, low: float, step: float) -> Floats:
    steps = np.arange(_STEPS, dtype=np.float32)
    return ((number[:, None] - low) / step - steps).clip(0, 1) - 0.5  # type: ignore[no-any-return]


def _standardised(rows: Floats) -> Floats:
    return (rows - rows.mean(axis=1, keepdims=True)) / np.sqrt(rows.var(axis=1) + 1e-5)[:, None]  # type: ignore[no-any-return]


def _turns_left(rows: Floats, slices: Mapping[str, slice], layout: Layout) -> Floats:
    return rows[:, slices["turns_left"].start] * layout.rulebook.n_boxes


def _typical_observations(blocks: Floats, layout: Layout) -> Floats:
    """For each seat block, its player's observation after a typical first roll."""
    book, rules = layout.rulebook, layout.rulebook.rules
    picked = np.linspace(0, len(_TYPICAL_ROLL) - 1, rules.dice).round().astype(int)
    dice = [math.ceil(_TYPICAL_ROLL[i] * rules.faces / max(_TYPICAL_ROLL)) for i in picked]
    games = Games(len(blocks), rules)
    states, cards = games.states[:, 0], seats_of(blocks, layout)[:, SEAT_CARD]
    states[:, [engine.FILLED, engine.UPPER, engine.BONUSES_LEFT]] = cards
    states[:, engine.TURN] = np.bitwise_count(cards[:, engine.CARD_FILLED])
    states[:, [engine.ROLL, engine.ROLLS_LEFT]] = book.hands.roll_number(dice), book.rerolls
    return games.observe()[0]


def expected_finals(base: "Network", seats: Floats) -> Floats:
    """[game, seat]: the final score that the base's critic expects, after a typical first roll."""
    layout = base.layout
    blocks = seats.reshape(-1, layout.seat_size)
    views = _typical_observations(blocks, layout)
    playing = _turns_left(blocks, layout.seat_slices, layout) > 0
    totals = blocks[:, layout.seat_slices["total"].start] * layout.total_scale
    finals = totals + base.predict(views)[2] * playing
    return finals.reshape(seats.shape[:2])


def is_corrected(observations: Floats, layout: Layout, last_turns: int) -> Bools:
    """Which observations are late enough in a game with opponents."""
    has_rival = layout.count_seats(observations.shape[1]) >= 2
    return (_turns_left(observations, layout.slices, layout) < last_turns + 0.5) & has_rival


def _priors(logits: Floats, offered: Bools, corrected: Bools) -> Floats:
    """The base's logits: softened where they may be corrected, and spread far apart elsewhere."""
    logits = np.where(offered, logits, np.float32(NEVER))
    priors = -_PRIOR_SHARPNESS * np.log1p(logits.max(axis=1, keepdims=True) - logits)
    ranks = (-logits[~corrected]).argsort(axis=1, kind="stable").argsort(axis=1)
    priors[~corrected] = -_BINDING_GAP * ranks
    return np.where(offered, priors, np.float32(NEVER))


def read_table(
    base: "Network", observations: Floats, last_turns: int
) -> tuple[Floats, Ints, Floats, Floats]:
    """The fields of the correction's `Inputs`."""
    layout = base.layout
    own, games = observations[:, : layout.size], np.arange(len(observations))
    seats = seat_blocks(observations, layout)
    if seats.shape[1] < 2:  # solitaire, where nothing is corrected
        seats = np.zeros((len(games), 2, layout.seat_size), np.float32)
    finals = expected_finals(base, seats[:, 1:])
    rival = seats[games, 1 + finals.argmax(axis=1)]
    own_turns, rivals_turns = (
        _turns_left(seat, layout.seat_slices, layout) for seat in (seats[:, 0], rival)
    )

    (hidden, logits, points_to_come), rolls = base.predict(own), rolls_of(observations, layout)
    needed = (
        finals.max(axis=1) - seats[:, 0, layout.seat_slices["total"].start] * layout.total_scale
    )
    unit = layout.points_scale / _BEST_BOX
    deviation = unit * _TURN_DEVIATION * np.sqrt(own_turns + rivals_turns + 1e-3)
    lead = (points_to_come * (own_turns > 0) - needed) / deviation
    surplus = own[:, layout.slices["points"]] * layout.points_scale - needed[:, None]
    inputs = _TrunkInputs(
        own_observation=own,
        base_features=_BASE_FEATURE_SIZE * _standardised(hidden),
        offer_against_need=own[:, layout.slices["allowed"]] * (surplus / 2).clip(-1, 1),
        rivals_open_boxes=rival[:, layout.seat_slices["open"]],
        rivals_bonus_on=(rival[:, layout.seat_slices["yahtzee_bonuses"]] * BONUSES_SCALE).clip(
            max=1
        ),
        extra_turns=(own_turns - rivals_turns)[:, None],
        points_needed=_thermometer(needed, 0, 3 * unit),
        lead_steps=_thermometer(lead, -4, 0.25),
        lead=(lead / 2).clip(-1.5, 1.5)[:, None],
    )
    offered = legal_moves(observations, layout)
    if base.architecture.merge_duplicate_keeps:
        offered[:, : layout.rulebook.n_keep_actions] &= layout.rulebook.hands.is_first_keep[rolls]
    offered[:, 0] |= ~offered.any(axis=1)  # a player who waits has one move, which does nothing
    priors = _priors(logits, offered, is_corrected(observations, layout, last_turns))
    return np.hstack(inputs), rolls, priors, lead.clip(-8, 8)
