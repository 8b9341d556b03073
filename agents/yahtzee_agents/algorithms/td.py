"""`td`, a model-based learner: temporal-difference learning of afterstate values.

Each turn is planned on the network's values of the possible afterstates. The plan's expected value
before the first roll is the target for the card that the turn began with, so a target has no noise
from the dice.
"""

import math

import numpy as np
import torch
from stable_baselines3.common.utils import get_device
from torch import Tensor

from yahtzee_agents.algorithms.games import TrainingGames
from yahtzee_agents.algorithms.learner import Learner, load_start, misfit
from yahtzee_agents.algorithms.muon import build_optimizer
from yahtzee_agents.algorithms.recipe import TDRecipe
from yahtzee_agents.players.architecture import CardValues, Weights
from yahtzee_agents.players.td import (
    WIN_PER_POINT,
    PairInputs,
    ValueNetwork,
    WinChances,
    baseline_and_unit,
    card_features,
    curves_of,
    pair_up,
)
from yahtzee_env import Cards
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.engine import MDP_CARD
from yahtzee_env.game.rulebook import EMPTY_HAND, Rulebook
from yahtzee_env.observation.cards import unchecked_cards
from yahtzee_env.planning.lattice import MASKED, Lattice, Turns, new_turns, packed_lattice
from yahtzee_env.planning.scoring_moves import (
    NOT_ALLOWED,
    ScoringMoves,
    cards_at,
    plan_lanes,
    plan_moves,
    read_moves,
)
from yahtzee_env.planning.value_functions import (
    BLOCK,
    LARGEST_TABLE,
    ValueFunction,
    estimate_scoring_moves,
)
from yahtzee_env.planning.value_tables import value_table_shape
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.vectors import LANES

AS_PLANNED = NOT_ALLOWED
_DIVERGED = 1e12  # points


@part
def _best_move(lattice: Lattice, turns: Turns, lane: int, state: Ints, moves: Floats) -> int:
    moves.fill(MASKED)
    read_moves(lattice, turns, lane, state[engine.ROLL : engine.ROLLS_LEFT + 1], moves)
    best = engine.first_allowed_box(lattice.book, state)  # legal, even if every value is NaN
    for action in range(len(moves)):
        if moves[action] > moves[best]:
            best = action
    return best


@jit
def _play_as_planned(
    lattices: Packed[Lattice],
    games: Ints,
    seats: Ints,
    values: Floats,
    forced_moves: Ints,
    turns: Turns,
    moves: Floats,
    whole_turns: Floats,
) -> None:
    lattice = lattices[0]
    book = lattice.book
    for start in range(0, len(games), LANES):
        plan_lanes(lattice, turns, values[start : start + LANES])
        for i in range(start, min(start + LANES, len(games))):
            whole_turns[i] = turns.hands[-1, EMPTY_HAND, i - start]
            state, action = games[i, seats[i]], 0
            while action < book.n_keep_actions:
                if forced_moves[i] == AS_PLANNED:
                    action = _best_move(lattice, turns, i - start, state, moves)
                else:
                    state[engine.ROLL] = lattice.move_roll[forced_moves[i]]
                    action = book.n_keep_actions
                    while lattice.first_move[action - book.n_keep_actions + 1] <= forced_moves[i]:
                        action += 1
                engine.move(book, games[i], seats[i], action)


def random_scoring_moves(moves: ScoringMoves, share: float) -> Ints:
    """Exploration: for about this share of the turns, a scoring move to a random afterstate.

    Good play never reaches the afterstates of bad moves, but planning needs their values too.
    """
    chosen = np.flatnonzero(np.random.random(len(moves.afterstates)) < share)
    draws = np.append(np.random.random(len(moves.indices)), -1)
    forced_moves = np.full(len(moves.afterstates), AS_PLANNED, np.int64)
    forced_moves[chosen] = draws[moves.afterstates[chosen]].argmax(axis=1)
    return forced_moves


def play_as_planned(
    games: Games, seats: Ints, values: Floats, forced_moves: Ints, turns: Turns
) -> Floats:
    """Play a turn in each game to maximise `values[game, scoring move]`, and return its
    expectation.

    Where `forced_moves` is not AS_PLANNED, the dice are set so that the turn ends with that move.
    """
    whole_turns, moves = np.empty(games.count, np.float32), np.empty(games.book.n_actions, "f")
    lattices = packed_lattice(games.book)
    _play_as_planned(lattices, games.states, seats, values, forced_moves, turns, moves, whole_turns)
    return whole_turns


class Solitaire:
    def __init__(self, recipe: TDRecipe, network: ValueNetwork, games: Games) -> None:
        self._recipe, self._network, self._games = recipe, network, games
        self._turns = new_turns(games.book)

    def play_turn(self) -> Tensor:
        """Play a turn in every game. The loss is the squared error, in points."""
        games, network, slots = self._games, self._network, np.arange(self._games.count)
        states = games.mdp_states(slots)
        moves, points = estimate_scoring_moves(games.book, self._value_function, states)
        forced_moves = random_scoring_moves(moves, self._recipe.random_endings)
        planned = play_as_planned(games, np.zeros_like(slots), points, forced_moves, self._turns)
        cards = unchecked_cards(games.book, *states[:, MDP_CARD].T)
        baseline, unit = baseline_and_unit(cards)
        learned = unit * network(card_features(cards, network.architecture.bonus_chances))[:, 0]
        return torch.nn.functional.mse_loss(learned, network.tensor(planned - baseline))

    def _value_function(self, cards: Cards) -> Floats:
        values = self._network.card_value(cards)
        if not (np.abs(values) < _DIVERGED).all():
            raise OverflowError("The cards' values overflow.")
        return values


def _fill_value_table(book: Rulebook, value_function: ValueFunction) -> None:
    """Fill the value function's cache up front, if it has one, so that a run resumes exactly.

    A network's last digits depend on the batch that a card is in, so the order of filling matters.
    """
    if (size := math.prod(value_table_shape(book))) <= LARGEST_TABLE:
        for start in range(0, size, BLOCK):
            value_function(cards_at(book, np.arange(start, min(start + BLOCK, size))))


def _errors(network: ValueNetwork, pairs: PairInputs, leads: Ints, lost: Floats) -> Tensor:
    """[lead, pair]: the cross-entropy of the waiting player's chance to have `lost`."""
    deviations = network.tensor(pairs.deviations)
    logits, centres, widths = curves_of(network(pairs.features), deviations, torch)
    heights = (network.tensor(pairs.value_gaps - leads)[..., None] - centres) / widths
    shares, log_sigmoid = logits.log_softmax(dim=1), torch.nn.functional.logsigmoid
    log_won = (shares + log_sigmoid(heights)).logsumexp(dim=2)
    log_lost = (shares + log_sigmoid(-heights)).logsumexp(dim=2)
    target = network.tensor(lost).clamp(0, 1)
    # Subtract the target's entropy, so that a perfect fit has a loss of 0.
    entropy = torch.special.entr(target) + torch.special.entr(1 - target)
    errors: Tensor = -(target * log_lost + (1 - target) * log_won) - entropy
    return errors


class SelfPlay:
    def __init__(self, recipe: TDRecipe, network: ValueNetwork, games: Games) -> None:
        self._recipe, self._network, self._games = recipe, network, games
        self._turns = new_turns(games.book)
        self._value_function = network.base.as_agent().value_function
        _fill_value_table(games.book, self._value_function)
        self._chances = WinChances(recipe.rules, self._value_function, network.predict)

    def play_turn(self) -> Tensor:
        """Play a turn in every game, and return the loss.

        Another lead needs no extra forward pass, so the turn is also planned at some sampled leads
        for which the game is close.
        """
        games, book, slots = self._games, self._games.book, np.arange(self._games.count)
        seats = games.holds_dice().argmax(axis=1)
        mover, waiter = games.states[slots, seats], games.states[slots, 1 - seats]
        states, rivals = mover[:, engine.MDP_STATE], waiter[:, engine.MDP_STATE[MDP_CARD]]
        waiting = unchecked_cards(book, *rivals.T)
        moving = unchecked_cards(book, *states[:, MDP_CARD].T)
        pairs = pair_up(self._value_function, waiting, moving, slots)
        margins = pairs.deviations * np.random.standard_normal((self._recipe.leads, games.count))
        leads = np.rint(pairs.value_gaps + margins).astype(np.int64)
        leads[0] = mover[:, engine.SCORE] - waiter[:, engine.SCORE]

        moves, points = estimate_scoring_moves(book, self._value_function, states)
        wins = self._chances.after(moves, rivals, leads)
        values = np.where(points > MASKED, wins, MASKED).reshape(leads.size, -1)
        every = np.tile(states, (len(leads), 1))
        lost = plan_moves(book, every, values, self._turns)[1].reshape(leads.shape)
        forced_moves = random_scoring_moves(moves, self._recipe.random_endings)
        play_as_planned(games, seats, wins[0] + WIN_PER_POINT * points, forced_moves, self._turns)

        # The chance against a last turn is planned exactly, so the network need not learn it.
        is_asked = self._network.tensor(waiting.turns_left > 0)
        return (_errors(self._network, pairs, leads, lost) * is_asked).mean()


class TDLearner(Learner[TDRecipe, CardValues]):
    network: ValueNetwork

    def __init__(self, recipe: TDRecipe, architecture: CardValues, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        self.network = network = ValueNetwork(architecture, recipe.rules)
        if weights:
            network.load_weights(weights)
        network.to(get_device(recipe.device))
        settings = recipe.optimizer == "muon", recipe.learning_rate, recipe.weight_decay
        self.optimizer = build_optimizer(network, *settings)
        is_versus = recipe.game == "versus"
        self._games = games = TrainingGames(recipe.n_envs, recipe.rules, 2 if is_versus else 1)
        games.seed(recipe.seed)
        games.restart()
        self._play_turn = (SelfPlay if is_versus else Solitaire)(recipe, network, games).play_turn

    @classmethod
    def begin(cls, recipe: TDRecipe) -> tuple[CardValues, Weights]:
        if recipe.start_from is None:
            return CardValues(net_arch=recipe.net_arch, bonus_chances=recipe.bonus_chances), {}
        theirs, earlier = load_start(recipe, CardValues)
        own = CardValues(net_arch=recipe.net_arch, bonus_chances=theirs.bonus_chances)
        if recipe.game == "versus":
            base = theirs.base_net_arch or theirs.net_arch
            own = CardValues(
                net_arch=recipe.net_arch,
                base_net_arch=base,
                curves=recipe.curves,
                search_turns=recipe.search_turns,
                bonus_chances=theirs.bonus_chances,
            )
            if theirs.base_net_arch is None:
                network = ValueNetwork(own, recipe.rules)
                network.base.load_weights(earlier)
                return own, network.weights()
        if theirs.model_copy(update={"search_turns": own.search_turns}) != own:
            curves = "" if theirs.base_net_arch is None else f", with curves: {theirs.curves}"
            raise misfit(recipe, theirs, curves)
        return own, earlier

    def learn(self, rollout: int) -> dict[str, float]:
        games, losses, updates = self._games, [], self.recipe.n_steps
        for update in range(rollout * updates, (rollout + 1) * updates):
            loss = self._play_turn()
            self.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self.optimizer.step()
            losses.append(loss.item())
            # Cut the first games short at different points, so that each batch covers every turn.
            cut = np.arange(games.count) % (games.players * games.book.n_boxes) == update
            games.restart(games.finished() | cut)
        return {"train/loss": float(np.mean(losses))}

    def state(self) -> dict[str, Array]:
        return {"games/states": self._games.states}
