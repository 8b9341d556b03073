"""`td`'s networks, and the agents that plan each turn on them.

`CardPlanner` plays for points, on a network that values a card. `WinPlanner` plays for the win, on
a second network that compares two cards.
"""

import functools
import math
from collections import deque
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from yahtzee_agents.players.architecture import PRIOR_PER_BOX, CardValues, check_bonus_chances
from yahtzee_agents.players.networks import Module, Trunk, linear
from yahtzee_agents.players.protocol import best_legal
from yahtzee_agents.support.isolation import playing
from yahtzee_env import Cards, Model, Rules
from yahtzee_env.game.engine import MDP_ROLL, NO_DICE
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.observation.cards import unchecked_cards
from yahtzee_env.observation.decoding import (
    SEAT_CARD,
    SEAT_SCORE,
    as_batch,
    mdp_states_of,
    seat_blocks,
    seats_of,
)
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.planning.lattice import MASKED, new_turns
from yahtzee_env.planning.plies import (
    Pairs,
    Rows,
    Stage,
    is_in_turn,
    list_stages,
    look_up,
    solve_plies,
    turns_left,
)
from yahtzee_env.planning.scoring_moves import (
    NOT_ALLOWED,
    ScoringMoves,
    cards_at,
    list_scoring_moves,
    plan_moves,
)
from yahtzee_env.planning.value_functions import ValueFunction, estimate_scoring_moves
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints

# The chance that each die shows a box's face: from a turn that gives the box up, to a lucky one.
HIT_RATES = (0.25, 0.4, 0.55, 0.7)
# The unit of the network's output, as a share of the most that a box pays. Values must be accurate
# to a tenth of a point, and a small unit keeps them steady while the hidden layers take large
# steps.
_UNIT = 0.08
_DICE_PARTS = ("dice", "counts", "rolls_left", "allowed", "points")
_OUTPUTS_FOR_A_CURVE = 3  # its share, centre and width
_MORE_FEATURES = 5
_TURN_DEVIATION = 0.35  # a prior for one turn's points, as a share of the most that a box pays
_NARROWEST = 0.2  # points
_PAIRS_AT_ONCE = 512  # so that their curves stay in the processor's cache
_PLIES = 3  # this turn, the rival's reply and the next turn
# Among moves that win equally often, as in a game already decided, take the points.
WIN_PER_POINT = 2e-6
_BLOCK = 128  # states at a time, so that their afterstates' activations fit the processor's cache
_HEAD_GAIN = 0.05

Outputs = Callable[[Floats], Floats]  # a network, from rows of features to rows of outputs


def _points_chances(book: Rulebook, box: int, rate: float) -> Array:
    """[points]: their chance in the box, if each die shows its face at this rate."""
    dice, hits = book.rules.dice, book.hands.counts[:, book.boxes[box].face - 1]
    binomial = [math.comb(dice, k) * rate**k * (1 - rate) ** (dice - k) for k in range(dice + 1)]
    return np.bincount(book.points[:, box], np.take(binomial, hits) / np.bincount(hits)[hits])


@functools.lru_cache(maxsize=8)
def _table(book: Rulebook) -> Floats:
    """[filled upper boxes, upper total, rate]: the chance that the open boxes make up the rest."""
    check_bonus_chances(book.rules)
    totals = np.arange(book.rules.upper_target + 1)
    table = np.tile((totals == totals[-1])[None, :, None], len(HIT_RATES)).astype(float)
    for box in book.upper:
        while_open = np.zeros_like(table)
        for i, rate in enumerate(HIT_RATES):
            chances = _points_chances(book, box, rate)
            for points in np.flatnonzero(chances):
                after = (totals + points).clip(max=totals[-1])
                while_open[..., i] += chances[points] * table[:, after, i]
        table = np.vstack([while_open, table])
    return table.astype(np.float32)


def bonus_chances(cards: Cards) -> Floats:
    """[card, rate]: the chance of the upper bonus, as an input for the network.

    A card's value jumps at the upper totals that the open boxes can just make up. A network that
    sees only the total smooths those jumps over, and the larger the bonus, the more that costs.
    """
    book = rulebook_of(cards.rules)
    filled = ~cards.open[:, book.upper] @ (1 << np.arange(len(book.upper)))
    return _table(book)[filled, cards.upper_total]


@functools.lru_cache(maxsize=32)
def _card_columns(layout: Layout) -> Ints:
    """The columns of an observation that do not depend on the dice."""
    return np.r_[*(at for name, at in layout.slices.items() if name not in _DICE_PARTS)]  # type: ignore[no-any-return]


def card_features(cards: Cards, with_chances: bool = False) -> Floats:
    seen = cards.observations.take(_card_columns(layout_of(cards.rules)), axis=1)
    return np.hstack([seen, bonus_chances(cards)]) if with_chances else seen


def baseline_and_unit(cards: Cards) -> tuple[Floats, float]:
    """A card's value is the baseline, plus the unit times the network's output."""
    scale = layout_of(cards.rules).points_scale
    return PRIOR_PER_BOX * scale * cards.turns_left.astype(np.float32), _UNIT * scale


class PairInputs(NamedTuple):
    """For pairs of cards: that of a player who waits, and that of the rival about to move."""

    features: Floats
    value_gaps: Floats  # the waiting card's value, minus the rival's
    deviations: Floats  # a prior for the standard deviation of the final margin


def _count_pair_features(layout: Layout) -> int:
    return 2 * len(_card_columns(layout)) + _MORE_FEATURES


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
    count, deviations = outputs.shape[1] // _OUTPUTS_FOR_A_CURVE, deviations[:, None]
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
    """The chance to win, from a network that sees two cards and never the scores.

    It gives a mixture of logistic curves in the margin, which is the lead plus the difference
    between the cards' values. So one forward pass serves every lead, and every scoring move with
    the same afterstate.
    """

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


@functools.lru_cache(maxsize=2**13)  # every move of a turn needs the same result
def search(book: Rulebook, chances: WinChances, position: tuple[int, ...]) -> Floats:
    """[scoring move]: the mover's chance after it, or MASKED. `position` is both seats, flat.

    The network's errors differ from card to card, so averaging over more turns' dice cancels most.
    """
    seats = np.reshape(position, (1, 2, -1))
    if turns_left(book, seats).sum() <= _PLIES + 1:  # the network never values a last turn
        stages = list_stages(book, seats)
        plies = solve_plies(book, stages)
    else:
        stages = list_stages(book, seats, _PLIES)
        plies = solve_plies(book, stages, last_entries=chances.entries)
    only, lead = np.zeros(1, np.int64), seats[:, 0, SEAT_SCORE] - seats[:, 1, SEAT_SCORE]
    return look_up(book, stages[0], deque(plies, maxlen=1)[0], Pairs(only, only), lead)[0]  # type: ignore[no-any-return]


class CardPlanner:
    """Plays for points. It caches the network's values, so it is soon as fast as a table lookup."""

    model_based = True

    def __init__(self, rules: Rules, value: ValueFunction) -> None:
        self.rules, self._model = rules, Model(rules, strict=False)
        self.value_function = self._model.remember(value)

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(self._model.plan(observations, self.value_function), masks)

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        return {"move_values": self._model.plan(observations, self.value_function)}


class WinPlanner(CardPlanner):
    """Plays for the win. Among several rivals, it multiplies its chances to beat each."""

    sees_table = True

    def __init__(
        self, rules: Rules, base: ValueFunction, outputs: Outputs, search_turns: int
    ) -> None:
        super().__init__(rules, base)
        self._layout, self._search_turns = layout_of(rules), search_turns
        self._chances = WinChances(rules, self.value_function, outputs)

    def win_chances(self, observations: Floats) -> Floats:
        """[observation, action]: the share of the win to expect; -inf if illegal."""
        layout, book = self._layout, self._layout.rulebook
        states, turns = mdp_states_of(observations, layout), new_turns(book)
        seats = seats_of(seat_blocks(observations, layout), layout)
        out = np.empty((len(observations), book.n_actions), np.float32)
        for start in range(0, len(observations), _BLOCK):
            rows = slice(start, start + _BLOCK)
            moves, points = estimate_scoring_moves(book, self.value_function, states[rows])
            own, *rivals = seats[rows].transpose(1, 0, 2)
            wins = np.ones_like(points)
            for rival in rivals:
                lead = own[:, SEAT_SCORE] - rival[:, SEAT_SCORE]
                wins *= self._chances.after(moves, rival[:, SEAT_CARD], lead[None])[0]
            if len(rivals) == 1:
                moves_now = (states[rows, MDP_ROLL] != NO_DICE) & is_in_turn(book, seats[rows])
                for i in np.flatnonzero(moves_now & (turns_left(book, own) <= self._search_turns)):
                    wins[i] = search(book, self._chances, tuple(seats[start + i].ravel().tolist()))
            values = wins + WIN_PER_POINT * points
            out[rows] = plan_moves(book, states[rows], values, turns)[0]
        return out

    def act(self, observations: Floats, masks: Bools) -> Array:
        batch = as_batch(observations, self._layout)
        if not len(batch) or self._layout.count_seats(batch.shape[1]) < 2:  # nobody to beat
            return super().act(observations, masks)
        return best_legal(self.win_chances(batch).reshape(np.shape(masks)), masks)

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        if self._layout.count_seats(observations.shape[1]) < 2:
            return super().opinion(observations, masks)
        return {"win_chances": self.win_chances(observations).clip(max=1)}


class ValueNetwork(Module):
    def __init__(self, architecture: CardValues, rules: Rules) -> None:
        super().__init__()
        self.architecture, self.rules, layout = architecture, rules, layout_of(rules)
        if architecture.base_net_arch is None:
            inputs = len(_card_columns(layout)) + len(HIT_RATES) * architecture.bonus_chances
            outputs = 1
        else:
            inputs = _count_pair_features(layout)
            outputs = _OUTPUTS_FOR_A_CURVE * architecture.curves
        self.trunk = Trunk(inputs, architecture.net_arch)
        self.head = linear(architecture.net_arch[-1], outputs, _HEAD_GAIN)
        if architecture.base_net_arch is not None:
            self.base = ValueNetwork(architecture.base(), rules).requires_grad_(False)
            count = architecture.curves  # the curves' centres start apart, to break their symmetry
            self.head.bias.data[count : 2 * count] = torch.linspace(-1, 1, count + 2)[1:-1]

    def as_agent(self) -> CardPlanner:
        """It caches the cards' values, so make another one after the weights change."""
        if self.architecture.base_net_arch is None:
            return CardPlanner(self.rules, self.card_value)
        turns = self.architecture.search_turns
        return WinPlanner(self.rules, self.base.card_value, self.predict, turns)

    def card_value(self, cards: Cards) -> Floats:
        baseline, unit = baseline_and_unit(cards)
        learned = self.predict(card_features(cards, self.architecture.bonus_chances))[:, 0]
        return (baseline + unit * learned) * (cards.turns_left > 0)

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.head.weight.device)

    def forward(self, features: Floats) -> Tensor:
        outputs: Tensor = self.head(self.trunk(self.tensor(features)))
        return outputs

    def predict(self, features: Floats) -> Floats:
        with playing():
            return self.forward(features).cpu().numpy()
