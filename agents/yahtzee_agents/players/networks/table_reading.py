"""What a table player makes of an observation, with the help of its frozen solitaire base."""

from typing import NamedTuple

import numpy as np

from yahtzee_agents.players.networks.mlp import NEVER, Mlp
from yahtzee_env.game.dice import IS_FIRST_KEEP
from yahtzee_env.game.rules import N_BOXES, N_KEEP_ACTIONS
from yahtzee_env.observation.decoding import legal_moves, rolls_of
from yahtzee_env.observation.encoding import imagine_turns
from yahtzee_env.observation.layout import (
    BONUSES_SCALE,
    OBSERVATION_SIZE,
    OBSERVATION_SLICES,
    POINTS_SCALE,
    SEAT_SIZE,
    SEAT_SLICES,
    TOTAL_SCALE,
)
from yahtzee_env.support.arrays import Bools, Floats, Ints

# The base's logits grow far apart as its entropy decays. On a log scale its choice stays the
# same, while the other moves come close enough to be tried.
_PRIOR_SHARPNESS = 1.5
_UNBRIDGEABLE = 1e4  # a gap between logits that no correction closes
_BASE_FEATURE_SIZE = 0.4  # about that of the other inputs
_STEPS = 32  # of each thermometer that spreads a number over the inputs
_SPREAD_PER_TURN = 9.0  # of the critic's first guess, in points


class Inputs(NamedTuple):
    """The correction's inputs, in order. The rival is the one expected to score most."""

    own_observation: Floats
    base_features: Floats
    offer_against_need: Floats  # for each allowed box: above 0 if it alone would pass the rival
    rivals_open_boxes: Floats
    rivals_bonus_on: Floats
    extra_turns: Floats  # own turns left, less the rival's
    points_needed: Floats  # to pass the rival, as a thermometer
    lead_steps: Floats  # the expected lead in units of the luck to come, as a thermometer
    lead: Floats  # the same as one number, which also gates half the hidden units


class TableReading(NamedTuple):
    inputs: Floats
    rolls: Ints
    prior_logits: Floats
    prior_values: Floats


def count_inputs(base_width: int) -> int:
    return OBSERVATION_SIZE + base_width + 2 * N_BOXES + 3 + 2 * _STEPS


def _thermometer(number: Floats, low: float, step: float) -> Floats:
    steps = np.arange(_STEPS, dtype=np.float32)
    return ((number[:, None] - low) / step - steps).clip(0, 1) - 0.5  # type: ignore[no-any-return]


def _standardised(rows: Floats) -> Floats:
    return (rows - rows.mean(axis=1, keepdims=True)) / np.sqrt(rows.var(axis=1) + 1e-5)[:, None]  # type: ignore[no-any-return]


def expected_finals(base: Mlp, seats: Floats) -> Floats:
    """[game, seat]: the score that the base's own critic expects, after an ordinary roll."""
    blocks = seats.reshape(-1, SEAT_SIZE)
    views = imagine_turns(blocks)
    playing = blocks[:, SEAT_SLICES["turns_left"].start] > 0
    totals = blocks[:, SEAT_SLICES["total"].start] * TOTAL_SCALE
    return (totals + base.points_to_come(base.hidden(views), views) * playing).reshape(
        seats.shape[:2]
    )


def is_corrected(observations: Floats, last_turns: int) -> Bools:
    """Which observations are late enough in a game with opponents."""
    turns_left = observations[:, OBSERVATION_SLICES["turns_left"].start] * N_BOXES
    has_rival = observations.shape[1] >= OBSERVATION_SIZE + 2 * SEAT_SIZE
    return (turns_left < last_turns + 0.5) & has_rival  # type: ignore[no-any-return]


def _priors(logits: Floats, offered: Bools, corrected: Bools) -> Floats:
    """The base's preferences: softened where they may be corrected, and binding elsewhere."""
    logits = np.where(offered, logits, np.float32(NEVER))
    priors = -_PRIOR_SHARPNESS * np.log1p(logits.max(axis=1, keepdims=True) - logits)
    ranks = (-logits[~corrected]).argsort(axis=1, kind="stable").argsort(axis=1)
    priors[~corrected] = -_UNBRIDGEABLE * ranks
    return np.where(offered, priors, np.float32(NEVER))


def read_table(
    base: Mlp, observations: Floats, last_turns: int, merge_duplicate_keeps: bool = True
) -> TableReading:
    own, games = observations[:, :OBSERVATION_SIZE], np.arange(len(observations))
    seats = observations[:, OBSERVATION_SIZE:].reshape(len(games), -1, SEAT_SIZE)
    if seats.shape[1] < 2:  # solitaire, where nothing is corrected
        seats = np.zeros((len(games), 2, SEAT_SIZE), np.float32)
    finals = expected_finals(base, seats[:, 1:])
    rival = seats[games, 1 + finals.argmax(axis=1)]
    own_turns, rivals_turns = (
        seat[:, SEAT_SLICES["turns_left"].start] * N_BOXES for seat in (seats[:, 0], rival)
    )

    hidden, rolls = base.hidden(own), rolls_of(observations)
    needed = finals.max(axis=1) - seats[:, 0, SEAT_SLICES["total"].start] * TOTAL_SCALE
    luck_to_come = _SPREAD_PER_TURN * np.sqrt(own_turns + rivals_turns + 1e-3)
    lead = (base.points_to_come(hidden, own) * (own_turns > 0) - needed) / luck_to_come
    surplus = own[:, OBSERVATION_SLICES["points"]] * POINTS_SCALE - needed[:, None]
    inputs = Inputs(
        own_observation=own,
        base_features=_BASE_FEATURE_SIZE * _standardised(hidden),
        offer_against_need=own[:, OBSERVATION_SLICES["allowed"]] * (surplus / 2).clip(-1, 1),
        rivals_open_boxes=rival[:, SEAT_SLICES["open"]],
        rivals_bonus_on=(rival[:, SEAT_SLICES["yahtzee_bonuses"]] * BONUSES_SCALE).clip(max=1),
        extra_turns=(own_turns - rivals_turns)[:, None],
        points_needed=_thermometer(needed, 0, 3),
        lead_steps=_thermometer(lead, -4, 0.25),
        lead=(lead / 2).clip(-1.5, 1.5)[:, None],
    )
    offered = legal_moves(observations)
    if merge_duplicate_keeps:
        offered[:, :N_KEEP_ACTIONS] &= IS_FIRST_KEEP[rolls]
    offered[:, 0] |= ~offered.any(axis=1)  # a player who waits has one move, which does nothing
    priors = _priors(base.logits(hidden, rolls), offered, is_corrected(observations, last_turns))
    return TableReading(np.hstack(inputs), rolls, priors, lead.clip(-8, 8))
