"""What an agent is, and how one is asked for its moves."""

import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from yahtzee_agents.players.text.agent import TextAgent
from yahtzee_env import InputError, Rules, describe_move
from yahtzee_env.env.games import Games
from yahtzee_env.game.rules import same_card, title
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import one_of, quoted
from yahtzee_env.text.notation import describe_position
from yahtzee_env.text.replies import ILLEGAL, LEGAL, UNREAD

_FOR_ONE_GAME = (
    " A function of one observation and its mask can be given as "
    'numpy.vectorize(function, signature="(n),(m)->()").'
)
_PLAY_ON = (
    " To play on after such moves, give evaluate, duel or exploitability --illegal-action fallback."
)
NO_ACTION = -1  # what a language model asks for, with a reply that names no legal move
_SUM_WITHIN = 0.01  # allows for the rounding of bfloat16
_NEGLIGIBLE = 1e-6  # a chance for illegal moves, as a large negative logit leaves


class CannotPlayError(InputError):
    """An agent was asked to play a game that it knows nothing of."""


class Agent(Protocol):
    """A player with no memory of the game.

    It may describe itself with any of these attributes.

    Attributes:
        rules: The `Rules` that it is evaluated under by default.
        sees_table: If true, its observations at a table include the other players' cards.
        sees_target: If false, its observations leave out the points still needed for a target.
        ignores_masks: If true, its illegal moves get the environments' fallback by default.
        opinion: A method with the arguments of `act`, for `review` to show beside the exact values.
            It returns a dict with any of `value`, the points that it expects still to come in each
            row, and `probabilities`, `move_values` and `win_chances`, in the shape of the masks.
        model_based: If true, results mark it as a learner that plans with the rules of the dice.
        fixed_batch: If true, it always gets the same number of rows, some of them repeated, so that
            it is compiled only once. This is the default in a program that has imported JAX.
        probabilities: For an agent that moves at random, a method with the arguments of `act`. It
            returns the probability with which `act` takes each action, in the shape of the masks.
            `exploitability` grades the agent by it.
    """

    def act(self, observations: Floats, masks: Bools) -> Array:
        """Choose a move in each of many games.

        Args:
            observations: A float32 row for each game.
            masks: A row of bools for each game, which marks its legal actions.

        Returns:
            An action for each row, as any library's array, on any device. A finished game, whose
            mask is all false, may get any action.
        """
        ...


def may_be_jitted() -> bool:
    """JAX compiles a function again for each size of batch, and any function may call it."""
    return "jax" in sys.modules


class Player:
    """An agent under the name that the user gave it, whose moves are checked.

    `illegal_action` is `raise` or `fallback`. By default, only one that ignores masks falls back.
    """

    def __init__(self, name: str, agent: Agent, illegal_action: str | None = None) -> None:
        if not callable(getattr(agent, "act", None)):
            raise InputError(
                f"The agent {quoted(name)} is {quoted(agent)}, which has no method act."
            )
        self.name = name
        self.agent = agent
        if illegal_action is None:
            illegal_action = "fallback" if getattr(agent, "ignores_masks", False) else "raise"
        self.falls_back = check_illegal_action(illegal_action) == "fallback"
        self._moves, self._illegal_moves, self._most_games = 0, 0.0, 0
        self._unread_replies = 0
        self.asked = np.zeros(0, np.int64)  # the last `choose`'s actions, before any fallback
        self.replaced = np.zeros(0, bool)  # which of the last moves were not the agent's own
        is_ours = type(agent).__module__.startswith("yahtzee_agents.")
        self._pads = getattr(agent, "fixed_batch", not is_ours and may_be_jitted())

    @property
    def illegal_move_rate(self) -> float:
        """The share of its moves so far that were replaced."""
        return self._illegal_moves / max(self._moves, 1)

    @property
    def unreadable_reply_rate(self) -> float | None:
        """For a language model, the share of its replies so far that named no one move."""
        is_text = isinstance(self.agent, TextAgent)
        return self._unread_replies / max(self._moves, 1) if is_text else None

    @property
    def is_model_based(self) -> bool:
        return getattr(self.agent, "model_based", False) is True

    @property
    def rules(self) -> Rules | None:
        """The rules that the agent was made for, if it says."""
        rules = getattr(self.agent, "rules", None)
        return rules if isinstance(rules, Rules) else None

    @property
    def sees_table(self) -> bool:
        return bool(getattr(self.agent, "sees_table", False))

    @property
    def offers_probabilities(self) -> bool:
        return callable(getattr(self.agent, "probabilities", None))

    def _fault(
        self, games: Games, seat: int, what: str, row: int = 0, remedy: str = ""
    ) -> InputError:
        """`row` counts the games in which `seat` holds the dice."""
        position = describe_position(games.positions(_moving(games, seat)[row])[seat])
        return InputError(f"The agent {quoted(self.name)} {what}. Position: {position}.{remedy}")

    def _ask(self, method: str, games: Games, seat: int, moving: Ints) -> tuple[Array, Array]:
        """The agent's answer for these games, and their masks. Both may have more rows after."""
        sees_target = bool(getattr(self.agent, "sees_target", True))
        self._most_games = max(self._most_games, games.count)
        shown = np.resize(moving, self._most_games) if self._pads else moving
        observations, masks = games.observe(seat, shown, self.sees_table, sees_target)
        try:
            answer = getattr(self.agent, method)(observations, masks.astype(bool))
            # Every library's arrays have `tolist`, which also reads them from a device.
            is_foreign = hasattr(answer, "tolist") and not isinstance(answer, np.ndarray)
            return np.asarray(answer.tolist() if is_foreign else answer), masks
        except CannotPlayError as error:
            raise CannotPlayError(f"The agent {quoted(self.name)} cannot play. {error}") from error
        except Exception as error:
            what = f"failed with {type(error).__name__}: {error}"
            raise self._fault(games, seat, what) from error

    def _check_falls_back(
        self, games: Games, seat: int, illegal: Bools, actions: Ints, verb: str
    ) -> None:
        if not self.falls_back:
            row = int(illegal.argmax())
            position = games.positions(_moving(games, seat)[row])[seat]
            move = describe_move(int(actions[row]), position, with_points=False)
            what = f"{verb} the illegal action {actions[row]} ({move})"
            raise self._fault(games, seat, what, row, _PLAY_ON)

    def choose(self, games: Games, seat: int = 0) -> Array:
        """A legal action for each game in which `seat` holds the dice, and 0 for the others."""
        moving, actions = _moving(games, seat), np.zeros(games.count, np.int64)
        self.asked = actions.copy()
        if not len(moving):
            return actions
        chosen, masks = self._ask("act", games, seat, moving)
        fault = partial(self._fault, games, seat)
        if chosen.shape != masks.shape[:1]:
            what = f"returned the shape {chosen.shape} for {len(masks)} games, not one each"
            raise fault(what, remedy="" if chosen.ndim else _FOR_ONE_GAME)
        chosen = chosen[: len(moving)]
        if chosen.dtype.kind not in "iu":
            raise fault(f"returned actions of type {chosen.dtype}, not whole numbers")
        last = games.book.n_actions - 1
        if (outside := (chosen < 0) | (chosen > last)).any():
            row = int(outside.argmax())
            raise fault(f"chose action {chosen[row]}, outside 0 to {last}", row)
        self.asked[moving] = chosen = chosen.astype(np.int64)
        illegal = masks[np.arange(len(moving)), chosen] == 0
        if illegal.any():
            self._check_falls_back(games, seat, illegal, chosen, "chose")
            chosen[illegal] = fallbacks(games, masks[: len(moving)][illegal])
        self.replaced = illegal
        if isinstance(self.agent, TextAgent):  # which has replaced its own
            statuses = np.array(self.agent._statuses[: len(moving)])
            self.replaced, illegal = statuses != LEGAL, statuses == ILLEGAL
            self.asked[moving[self.replaced]] = NO_ACTION
            self._unread_replies += int(np.isin(statuses, UNREAD).sum())
        self._moves += len(moving)
        self._illegal_moves += int(illegal.sum())
        actions[moving] = chosen
        return actions

    def probabilities(self, games: Games, seat: int = 0) -> Array:
        """[game, action], for the games in which `seat` holds the dice, with none illegal."""
        moving, fault = _moving(games, seat), partial(self._fault, games, seat)
        given, masks = self._ask("probabilities", games, seat, moving)
        if given.shape != masks.shape or given.dtype.kind not in "biuf":
            raise fault(
                f"returned probabilities of type {given.dtype} and shape {given.shape}, not "
                f"numbers in the masks' shape {masks.shape}"
            )
        given, masks = given[: len(moving)].astype(np.float64), masks[: len(moving)]
        is_valid = (given >= 0).all(axis=1) & (abs(given.sum(axis=1) - 1) <= _SUM_WITHIN)
        if not is_valid.all():
            what = "returned probabilities that are negative or do not add up to 1"
            raise fault(what, int(is_valid.argmin()))
        legal = given * masks
        lost = (given - legal).sum(axis=1)
        if (illegal := lost > _NEGLIGIBLE).any():
            likeliest = (given - legal).argmax(axis=1)
            self._check_falls_back(games, seat, illegal, likeliest, "gave a chance to")
            legal[illegal, fallbacks(games, masks[illegal])] += lost[illegal]
        self._moves += len(moving)
        self._illegal_moves += float(lost[illegal].sum())
        return legal / legal.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def _moving(games: Games, seat: int) -> Ints:
    return np.flatnonzero(games.holds_dice()[:, seat])


def check_illegal_action(choice: object) -> str | None:
    return None if choice is None else one_of("illegal_action", choice, ("fallback", "raise"))


def fallbacks(games: Games, masks: Array) -> Array:
    """For each mask, the action that replaces an illegal one: scoring the first box allowed."""
    first_box = games.book.n_keep_actions
    return first_box + masks[..., first_box:].argmax(axis=-1)  # type: ignore[no-any-return]


def check_card(name: str, own: Rules, rules: Rules) -> None:
    if not same_card(own, rules):
        raise CannotPlayError(
            f"{quoted(name)} was made for {title(own)}, and cannot play {title(rules)}, "
            "whose card or dice differ."
        )


def check_rules(players: Sequence[Player], rules: Rules) -> None:
    """Refuse those made for another card, and warn of those made for other rules on this one."""
    for player in players:
        if player.rules is not None and player.rules != rules:
            check_card(player.name, player.rules, rules)
            warnings.warn(
                f"{quoted(player.name)} was made for the rules {title(player.rules)}, "
                f"and plays here under {title(rules)}.",
                stacklevel=4,
            )


def play_turns(games: Games, seat: int, player: Player) -> None:
    """Let `player` finish the turn in every game in which `seat` holds the dice."""
    while games.holds_dice()[:, seat].any():
        games.move(player.choose(games, seat), seat=seat)


def best_legal(values: Array, masks: Array) -> Array:
    """The legal action with the highest value, or 0 where none is legal."""
    return np.where(masks, values, -np.inf).argmax(axis=-1)  # type: ignore[no-any-return]


def softmax(logits: Array, masks: Array) -> Array:
    """The probabilities that these logits give to the actions that the masks allow."""
    allowed = np.where(masks, logits, -np.inf)
    weights = np.exp(allowed - allowed.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]
