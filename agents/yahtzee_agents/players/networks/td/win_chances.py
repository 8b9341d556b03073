"""The chance to beat a rival who is about to move, from a network that sees both cards.

The network never sees the scores. It gives a mixture of logistic curves in the margin, which is the
lead plus the difference between the cards' values. So one forward pass serves every lead, and every
scoring move with the same afterstate.
"""

import functools
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.players.networks.td.values import Outputs, card_columns, card_features
from yahtzee_env import Cards, Rules
from yahtzee_env.game.engine import NO_DICE
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.observation.cards import unchecked_cards
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.planning.lattice import MASKED, new_turns
from yahtzee_env.planning.plies import Pairs, Rows, Stage
from yahtzee_env.planning.scoring_moves import (
    NOT_ALLOWED,
    ScoringMoves,
    cards_at,
    list_scoring_moves,
    plan_moves,
)
from yahtzee_env.planning.value_functions import ValueFunction
from yahtzee_env.support.arrays import Array, Floats, Ints

OUTPUTS_FOR_A_CURVE = 3  # its share, centre and width
_MORE_FEATURES = 5
_TURN_DEVIATION = 0.35  # a prior for one turn's points, as a share of the most that a box pays
_NARROWEST = 0.2  # points
_PAIRS_AT_ONCE = 512  # so that their curves stay in the processor's cache


class PairInputs(NamedTuple):
    """For pairs of cards: that of a player who waits, and that of the rival about to move."""

    features: Floats
    value_gaps: Floats  # the waiting card's value, minus the rival's
    deviations: Floats  # a prior for the standard deviation of the final margin


def count_pair_features(layout: Layout) -> int:
    return 2 * len(card_columns(layout)) + _MORE_FEATURES


def pair_up(
    value_function: ValueFunction, waiting: Cards, rivals: Cards, rival_of: Ints
) -> PairInputs:
    scale = layout_of(waiting.rules).points_scale

    def side(cards: Cards) -> Floats:
        """One side's features. The inverse of the turns left helps to tell the last turns apart."""
        more = np.asarray(value_function(cards)) / (2 * scale), 2 / (1 + cards.turns_left)
        return np.column_stack([card_features(cards), *more]).astype(np.float32)

    own, theirs = side(waiting), side(rivals)[rival_of]
    turns, their_turns = waiting.turns_left, rivals.turns_left[rival_of]
    features = np.hstack([own, theirs, (their_turns > turns)[:, None]])
    deviations = _TURN_DEVIATION * scale * np.sqrt(turns + their_turns, dtype=np.float32)
    return PairInputs(features, 2 * scale * (own[:, -2] - theirs[:, -2]), deviations)


def curves_of(outputs: Any, deviations: Any, xp: ModuleType) -> tuple[Any, Any, Any]:
    """[pair, curve]: the mixture's logits, centres and widths. `xp` is NumPy or torch."""
    count, deviations = outputs.shape[1] // OUTPUTS_FOR_A_CURVE, deviations[:, None]
    logits, centres, widths = (outputs[:, i * count : (i + 1) * count] for i in range(3))
    return logits, deviations * centres, _NARROWEST + 0.4 * deviations * xp.exp(widths.clip(-9, 3))


def _mixtures(outputs: Floats, pairs: PairInputs, pair: Ints, leads: Array) -> Floats:
    """[lead, case]: the chance at `leads[lead, case]`, on the curves of `pair[case]`."""
    logits, centres, widths = curves_of(outputs, pairs.deviations, np)
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares /= 2 * shares.sum(axis=1, keepdims=True)
    columns = shares, centres - pairs.value_gaps[:, None], 0.5 / widths
    chances, leads = np.full(leads.shape, 0.5, np.float32), leads.astype(np.float32)
    # One curve at a time, so that the arrays stay in the processor's cache.
    for share, centre, slope in zip(*(part.T.take(pair, axis=1) for part in columns), strict=True):
        curve = leads - centre
        curve *= slope
        np.tanh(curve, out=curve)  # the logistic, in a form that cannot overflow
        curve *= share
        chances += curve
    return chances


def _share_of_the_win(leads: Array) -> Floats:
    return (np.sign(leads, dtype=np.float32) + 1) / 2  # type: ignore[no-any-return]


def _start_of_turn(card: tuple[int, ...]) -> Ints:
    return np.array([[NO_DICE, 0, *card]])


@functools.lru_cache(maxsize=4096)
def _against_a_last_turn(book: Rulebook, card: tuple[int, ...]) -> Floats:
    """[lead + 1]: a finished player's chance against a card's last turn, played for the win.

    This is a step function, which the curves fit badly and which is cheap to plan exactly.
    """
    moves = list_scoring_moves(book, _start_of_turn(card))
    leads = np.arange(-1, int(moves.earned.max()) + 2)
    theirs = _share_of_the_win(moves.earned - leads[:, None].astype(np.float32))
    theirs[:, moves.afterstates[0] == NOT_ALLOWED] = MASKED
    states = _start_of_turn(card).repeat(len(leads), axis=0)
    return 1 - plan_moves(book, states, theirs, new_turns(book))[1]


class WinChances:
    def __init__(self, rules: Rules, value_function: ValueFunction, outputs: Outputs) -> None:
        self._book = rulebook_of(rules)
        self._value_function, self._outputs = value_function, outputs

    def entries(self, mover: Stage, rival: Stage, rows: Rows, pairs: Pairs) -> Floats:
        """The network's estimate of a ply's entries. Both players must have a turn left."""
        moving, entries = cards_at(self._book, mover.indices), []
        for start in range(0, len(pairs.movers), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            waiting = cards_at(self._book, rival.indices[pairs.rivals[some]])
            paired = pair_up(self._value_function, waiting, moving, pairs.movers[some])
            lengths = np.diff(rows.starts[start : some.stop + 1])
            steps, outputs = np.arange(lengths.max())[:, None], self._outputs(paired.features)
            chances = _mixtures(
                outputs, paired, np.arange(len(lengths)), -rows.lowest[some] - steps
            )
            entries.append(chances.T[lengths[:, None] > steps.T])
        return np.concatenate(entries)

    def after(self, moves: ScoringMoves, rivals: Ints, leads: Ints) -> Floats:
        """[lead, state, scoring move]: the mover's chance after each move, or 0 if it is barred.

        `rivals[state]` is a card as three numbers, and `leads[lead, state]` is the lead before the
        turn.
        """
        own, theirs = cards_at(self._book, moves.indices), unchecked_cards(self._book, *rivals.T)
        pairs = pair_up(self._value_function, own, theirs, moves.sources)
        allowed = np.flatnonzero(moves.afterstates != NOT_ALLOWED)
        pair = moves.afterstates.take(allowed)
        state = moves.sources[pair]
        later = leads.take(state, axis=1) + moves.earned.take(allowed).astype(np.int64)
        chances = _mixtures(self._outputs(pairs.features), pairs, pair, later)

        last = np.flatnonzero(own.turns_left[pair] == 0)
        their_turns = theirs.turns_left[state[last]]
        over, nearly = last[their_turns == 0], last[their_turns == 1]
        chances[:, over] = _share_of_the_win(later[:, over])
        for cases in np.split(nearly, np.flatnonzero(np.diff(state[nearly])) + 1):
            if len(cases):
                card = tuple(rivals[state[cases[0]]].tolist())
                stairs = _against_a_last_turn(self._book, card)
                chances[:, cases] = stairs.take(later[:, cases] + 1, mode="clip")

        out = np.zeros((len(leads), moves.afterstates.size), np.float32)
        out[:, allowed] = chances
        return out.reshape(len(leads), *moves.afterstates.shape)
