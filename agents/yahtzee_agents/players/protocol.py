"""What an agent is, and how one is asked for its moves."""

import contextlib
import inspect
import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol
from weakref import WeakValueDictionary

import numpy as np

from yahtzee_env import InputError, Rules, describe_move
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rules import same_card, title
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import one_of, quoted
from yahtzee_env.text.notation import describe_position
from yahtzee_env.text.replies import ILLEGAL, LEGAL, UNREAD

_FOR_ONE_GAME = (
    " A function of one observation and its mask can be given as "
    'numpy.vectorize(function, signature="(n),(m)->()").'
)
_OTHER_ACTIONS = (
    " An action is one number. To convert a bit for each die (1 keeps it) and a box's index, give "
    "a function of (observations, masks) that returns numpy.where(rolls, bits @ 2 ** "
    "numpy.arange(dice), 2 ** dice - 1 + box), where rolls says whether to roll again."
)
_PLAY_ON = (
    " To play on after such moves, give evaluate, duel or exploitability --illegal-action fallback."
)
NO_ACTION = -1  # stands for a move that the agent replaced itself, such as an unreadable reply
_SUM_WITHIN = 0.01  # allows for the rounding of bfloat16
_NEGLIGIBLE = 1e-6  # the probability that a large negative logit leaves to an illegal move
_NEW_GAME = np.iinfo(np.int64).max  # later than any move, so the next one counts as a game's start
# For the id of each agent with memory, the player that last used that memory.
_LAST_PLAYERS: "WeakValueDictionary[int, Player]" = WeakValueDictionary()


class CannotPlayError(InputError):
    """An agent was asked to play a game that it knows nothing of."""


class Agent(Protocol):
    """A player of many games at once.

    Each game keeps its row until it ends. A row that has no move to make, because its game is over
    or it waits for a rival, repeats an earlier position, and its action is ignored.

    An agent with memory gives `act` a third argument, named `starts`: a bool for each row, true at
    its first move in a game. Its rows with no move to make have a mask that is all false, and it
    must leave their memory as it is. The number of rows grows only when all games start.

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
        fixed_batch: If false, an agent without memory gets only the rows that have a move to make.
            That saves work, but a jitted function would be compiled for each number of rows.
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
            An action for each row, as any library's array, on any device. A row whose mask is all
            false may get any action.
        """
        ...


class MoveReport(NamedTuple):
    """How one move came about, for an agent that replaces its own bad moves.

    Such an agent keeps one for each row of its last `act`, in `_move_reports`.
    """

    status: str  # LEGAL, ILLEGAL, or one of UNREAD
    reply: str | None
    is_reused: bool  # whether the reply came from a transcript


class FunctionAgent:
    """`function` is called as `act` is, or with the observations alone if it takes no more."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._takes_masks = function, _takes_masks(function)
        self.fixed_batch = getattr(getattr(function, "__self__", function), "fixed_batch", True)
        self.rules = getattr(function, "rules", None)
        self.sees_table = getattr(function, "sees_table", False)
        self.sees_target = getattr(function, "sees_target", True)
        self.model_based = getattr(function, "model_based", False)
        self.opinion = getattr(function, "opinion", None)
        self.ignores_masks = getattr(function, "ignores_masks", False)
        self.probabilities = getattr(function, "probabilities", None)

    def act(self, observations: Floats, masks: Bools, **starts: Bools) -> Array:
        arguments = (observations, masks) if starts or self._takes_masks else (observations,)
        return self.function(*arguments, **starts)  # type: ignore[no-any-return]


def _takes_masks(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind("observations", "masks")
    except TypeError:
        return False
    except ValueError:  # a compiled function may have no signature
        pass
    return True


def other_spaces_error(name: str) -> CannotPlayError:
    return CannotPlayError(
        f"{quoted(name)} has other spaces than the game's. "
        f"An observation is one vector.{_OTHER_ACTIONS}"
    )


class Player:
    """An agent under the name that the user gave it, whose moves are checked.

    `illegal_action` is `raise` or `fallback`. By default, only one that ignores masks falls back.
    """

    def __init__(self, name: str, agent: Agent, illegal_action: str | None = None) -> None:
        self.name, self.agent = name, agent
        self.is_built_in = False  # whether it is one of ours, under its own name
        rules = getattr(agent, "rules", None)
        self.rules = rules if isinstance(rules, Rules) else None  # those that it was made for
        self.sees_table = bool(getattr(agent, "sees_table", False))
        self.is_model_based = getattr(agent, "model_based", False) is True
        self.offers_probabilities = callable(getattr(agent, "probabilities", None))
        if illegal_action is None:
            illegal_action = "fallback" if getattr(agent, "ignores_masks", False) else "raise"
        self.falls_back = check_illegal_action(illegal_action) == "fallback"

        self.asked = np.zeros(0, np.int64)  # the last `choose`'s actions, before any fallback
        self.replaced = np.zeros(0, bool)  # which of the last moves were not the agent's own
        self._moves, self._illegal_moves = 0, 0.0
        self._unreadable_replies, self._reused_replies = 0, 0

        self._act = agent.function if isinstance(agent, FunctionAgent) else agent.act
        self.has_memory = False
        with contextlib.suppress(ValueError):  # a compiled function may have no signature
            self.has_memory = "starts" in inspect.signature(self._act).parameters
        is_ours = type(agent).__module__.startswith("yahtzee_agents.")
        self._keeps_rows = self.has_memory or getattr(agent, "fixed_batch", not is_ours)
        self._shown: list[Array] = [np.zeros((0, 0))]  # each row's last observation and mask
        self._stages = np.zeros(0, np.int64)  # how far each row's game was at its last move
        self._forgotten = np.zeros(0, bool)  # the rows whose memory another player has overwritten

    @property
    def reports(self) -> Sequence[MoveReport] | None:
        return getattr(self.agent, "_move_reports", None)

    @property
    def illegal_move_rate(self) -> float:
        return self._illegal_moves / max(self._moves, 1)

    def move_metrics(self) -> dict[str, Any]:
        """How its moves so far came about. The replies' keys are None if it gives no reports."""
        replies = {
            "unreadable_reply_rate": self._unreadable_replies / max(self._moves, 1),
            "reused_replies": self._reused_replies,
        }
        known = dict.fromkeys(replies) if self.reports is None else replies
        return {"illegal_move_rate": self.illegal_move_rate} | known

    def check_no_memory(self, tool: str) -> None:
        if self.has_memory:
            raise CannotPlayError(
                f"The agent {quoted(self.name)} has a memory, and {tool} asks about single "
                "positions. evaluate and duel grade it in whole games."
            )

    def choose(self, games: Games, seat: int = 0) -> Array:
        """A legal action for each game in which `seat` holds the dice, and 0 for the others."""
        moving, actions = _moving(games, seat), np.zeros(games.count, np.int64)
        self.asked = actions.copy()
        if not len(moving):
            return actions
        chosen, masks = self._ask("act", games, seat, moving)
        fault = partial(self._fault, games, seat)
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
            chosen[illegal] = fallbacks(games, masks[illegal])
        self.replaced = illegal
        if self.reports is not None:
            statuses = np.array([report.status for report in self.reports])
            self.replaced, illegal = statuses != LEGAL, statuses == ILLEGAL
            self.asked[moving[self.replaced]] = NO_ACTION
            self._unreadable_replies += int(np.isin(statuses, UNREAD).sum())
            self._reused_replies += sum(report.is_reused for report in self.reports)
        self._moves += len(moving)
        self._illegal_moves += int(illegal.sum())
        actions[moving] = chosen
        return actions

    def probabilities(self, games: Games, seat: int = 0) -> Array:
        """[game, action], for the games in which `seat` holds the dice, with none illegal."""
        moving, fault = _moving(games, seat), partial(self._fault, games, seat)
        given, masks = self._ask("probabilities", games, seat, moving)
        if given.dtype.kind not in "biuf":
            raise fault(f"returned probabilities of type {given.dtype}, not numbers")
        given = given.astype(np.float64)
        if not (is_valid := are_probabilities(given)).all():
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

    def _ask(self, method: str, games: Games, seat: int, moving: Ints) -> tuple[Array, Array]:
        """The agent's answer for these games, and their masks."""
        sees_target = bool(getattr(self.agent, "sees_target", True))
        observations, masks = games.observe(seat, moving, self.sees_table, sees_target)
        seen, memory = [observations, masks.astype(bool)], {}
        if self._keeps_rows:
            seen = self._in_rows(games.count, moving, seen)
        try:
            if self.has_memory:
                seen[1][~np.isin(np.arange(len(seen[1])), moving)] = False
                memory["starts"] = self._starts(games, seat, moving)
            answer = getattr(self.agent, method)(*seen, **memory)
            # Every library's arrays have `tolist`, which also reads them from a device.
            is_foreign = hasattr(answer, "tolist") and not isinstance(answer, np.ndarray)
            answer = np.asarray(answer.tolist() if is_foreign else answer)
        except CannotPlayError as error:
            raise CannotPlayError(f"The agent {quoted(self.name)} cannot play. {error}") from error
        except Exception as error:
            what, width = f"failed with {type(error).__name__}: {error}", observations.shape[1]
            # Every library's error for a layer of the wrong size gives the size that it got.
            remedy = _width_words(games, width) if re.search(rf"(?<!\d){width}(?!\d)", what) else ""
            raise self._fault(games, seat, what, remedy=remedy) from error
        shape = seen[1].shape[: 1 if method == "act" else 2]
        if answer.shape != shape:
            what = f"returned the shape {answer.shape} from {method}, not {shape}"
            remedy = {0: _FOR_ONE_GAME, 2: _OTHER_ACTIONS}.get(answer.ndim, "") * (method == "act")
            raise self._fault(games, seat, what, remedy=remedy)
        return answer[moving] if self._keeps_rows else answer, masks

    def _in_rows(self, count: int, moving: Ints, seen: list[Array]) -> list[Array]:
        """Put each game's observation and mask in its own row. The batch never shrinks."""
        rows, width = self._shown[0].shape
        if rows < count or width != seen[0].shape[1]:
            self._shown = [np.resize(one, (max(rows, count), one.shape[1])) for one in seen]
            self._stages = np.full(len(self._shown[0]), _NEW_GAME)
            self._forgotten = np.zeros(len(self._stages), bool)
        for shown, new in zip(self._shown, seen, strict=True):
            shown[moving] = new
        return [shown.copy() for shown in self._shown]  # the agent may keep or change them

    def _starts(self, games: Games, seat: int, moving: Ints) -> Bools:
        """Which rows begin a game: those that are no further on than at their last move."""
        turns, rolls_left = games.states[moving, seat][:, [engine.TURN, engine.ROLLS_LEFT]].T
        stages, starts = turns * games.rules.rolls - rolls_left, np.zeros(len(self._stages), bool)
        starts[moving], self._stages[moving] = stages <= self._stages[moving], stages
        owner = id(getattr(self._act, "__self__", self._act))
        if (last := _LAST_PLAYERS.get(owner, self)) is not self:
            last._forgotten[:] = True
        _LAST_PLAYERS[owner] = self
        self._forgotten[starts] = False
        if self._forgotten[moving].any():
            raise CannotPlayError(
                "It has one memory, and is playing in two seats or environments at once. "
                "Give each an agent of its own."
            )
        return starts

    def _check_falls_back(
        self, games: Games, seat: int, illegal: Bools, actions: Ints, verb: str
    ) -> None:
        if not self.falls_back:
            row = int(illegal.argmax())
            position = games.positions(_moving(games, seat)[row])[seat]
            move = describe_move(int(actions[row]), position, with_points=False)
            what = f"{verb} the illegal action {actions[row]} ({move})"
            raise self._fault(games, seat, what, row, _PLAY_ON)

    def _fault(
        self, games: Games, seat: int, what: str, row: int = 0, remedy: str = ""
    ) -> InputError:
        """`row` counts the games in which `seat` holds the dice."""
        position = describe_position(games.positions(_moving(games, seat)[row])[seat])
        return InputError(f"The agent {quoted(self.name)} {what}. Position: {position}.{remedy}")


def _width_words(games: Games, width: int) -> str:
    size, seat = games.layout.size, games.layout.seat_size
    return (
        f" It was given {width} numbers a row. {title(games.rules)} has {size}, or {size + 1} with "
        f"--target. For the {size + 2 * seat} of a table of two, set agent.sees_table = True and "
        "play a duel. To leave out a target, set agent.sees_target = False. For another game, "
        "give --rules."
    )


def are_probabilities(rows: Array) -> Bools:
    return (rows >= 0).all(axis=1) & (abs(rows.sum(axis=1) - 1) <= _SUM_WITHIN)  # type: ignore[no-any-return]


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
            f"whose card or dice differ. Ask for rules {title(own)}."
        )


def check_rules(players: Sequence[Player], rules: Rules) -> None:
    """Refuse a player made for another card, and warn if only its other rules differ."""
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
