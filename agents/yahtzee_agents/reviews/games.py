"""A whole game, analysed: each roll's luck, each move's regret, and what the agent thought.

A player's expected final score moves twice with each move: the roll changes it by its luck, and
the choice lowers it by its regret. So the optimum, plus luck, minus regret, is the score.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.evaluate import optimal_value
from yahtzee_agents.evaluation.replays import Move, Played
from yahtzee_agents.players.protocol import Player, are_probabilities
from yahtzee_agents.reviews.choices import Choice, Option
from yahtzee_agents.reviews.ranking import (
    ChanceFunction,
    chance_to_win,
    in_order_from,
    rivals_shares,
    states_of,
    turns_left,
)
from yahtzee_env import InputError, Position
from yahtzee_env.env.games import Games
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import is_solvable
from yahtzee_env.support.arrays import Array, Bools
from yahtzee_env.support.errors import as_array, one_of, quoted
from yahtzee_env.support.strings import counted
from yahtzee_env.text.rendering import Row

_OPINION_KEYS = ("probabilities", "value", "move_values", "win_chances")
_COSTLIEST_SHOWN = 3
_OPTIONS_SHOWN = 4


def opinions_of(
    player: Player, tables: Sequence[Sequence[Position]], seat: int, target: int | None
) -> list[dict[str, Array]]:
    """The agent's `opinion` at each of its moves, given every seat's position at that move.

    An agent that moves at random and has no opinion gives its `probabilities`. One with memory
    gives nothing, since these positions come without their games.
    """
    agent = player.agent
    opinion = getattr(agent, "opinion", None)
    if player.has_memory or not (tables and (callable(opinion) or player.offers_probabilities)):
        return [{} for _ in tables]
    games = Games(len(tables), tables[0][0].rules, len(tables[0]), target=target)
    games.states[:] = [states_of(table) for table in tables]
    if not callable(opinion):
        # Not `player.probabilities`, which counts the chances of illegal moves as the fallback's.
        def opinion(observations: Array, masks: Array) -> dict[str, Array]:
            return {"probabilities": agent.probabilities(observations, masks)}  # type: ignore[attr-defined]

    sees = player.sees_table, bool(getattr(agent, "sees_target", True))
    observations, masks = games.observe(seat, None, *sees)
    try:
        arrays = {}
        for key, given in opinion(observations, masks.astype(bool)).items():
            array = as_array(key, given.tolist() if hasattr(given, "tolist") else given)
            shape = masks.shape[: 1 if key == "value" else 2]
            if array.shape != shape:
                raise InputError(f"{key} must have the shape {shape}, not {array.shape}.")
            if not np.isfinite(array if key == "value" else array[masks > 0]).all():
                raise InputError(f"{key} must be finite.")
            if key == "probabilities" and not are_probabilities(np.nan_to_num(array)).all():
                raise InputError("probabilities must not be negative, and must add up to 1.")
            arrays[one_of("key", key, _OPINION_KEYS)] = array
    except Exception as error:
        raise InputError(
            f"The opinion of the agent {quoted(player.name)} failed with "
            f"{type(error).__name__}: {error}"
        ) from error
    return [{key: array[row] for key, array in arrays.items()} for row in range(len(tables))]


def same_moves(position: Position, action: int) -> Bools:
    """[action]: whether it is this action, or another that keeps the same dice."""
    book = rulebook_of(position.rules)
    keeps = book.hands.keep[book.hands.roll_number(position.dice)]
    moves = np.append(keeps, -1 - np.arange(book.n_boxes))
    return moves == moves[action]  # type: ignore[no-any-return]


@dataclass
class GradedMove:
    """One move. Its expectations are in points, or chances of a target, or None if ungraded."""

    number: int  # from 1, among all the players' moves
    move: Move
    table: list[Position]  # every seat, just before the move
    shown_table: list[Position]  # the same or, if the move has no dice, the cards after it
    choice: Choice
    made: Option
    before: float | None  # the expectation before the roll
    has_all_rolls: bool  # whether every roll since the player's last move is known
    win_chances: list[float] | None  # each seat's, after the move
    is_win_exact: bool
    opinion: dict[str, Array] = field(default_factory=dict)

    @property
    def after(self) -> float | None:
        return self.choice.expected(self.made) if self.choice.is_graded else None

    @property
    def regret(self) -> float | None:
        return self.made["regret"] if self.move.has_dice else None

    @property
    def swing(self) -> float | None:
        """All the change in the expectation that is not regret. It is luck, if `has_all_rolls`."""
        if self.before is None or self.after is None:
            return None
        return self.after + (self.regret or 0) - self.before

    @property
    def is_mistake(self) -> bool:
        return self.move.has_dice and self.choice.is_mistake(self.made)

    def mistake_words(self, gap: str = " ") -> str:
        """`Choice.mistake_words`, and whether the move replaced an illegal one."""
        return gap.join(
            filter(None, [self.choice.mistake_words(self.made, gap), self.move.asked_words])
        )

    def _own_estimates(self, option: Option) -> dict[str, float]:
        """The agent's own numbers for the option. Equal keeps share a probability."""
        same = same_moves(self.move.position, action := option["action"])
        keys = {"probabilities": "probability", "move_values": "value", "win_chances": "win_chance"}
        return {
            f"own_{name}": float(row[same].sum() if name == "probability" else row[action])
            for key, name in keys.items()
            if (row := self.opinion.get(key)) is not None
        }

    def summary(self) -> dict[str, Any]:
        choice, made, (_, position, action, has_dice, *_) = self.choice, self.made, self.move
        options = choice.shortlist(_OPTIONS_SHOWN, made) if has_dice else []
        best, own_value = choice.best if self.is_mistake else made, self.opinion.get("value")
        return {
            "number": self.number,
            "turn": len(position.card) + 1,
            "dice": list(position.dice) if has_dice else None,
            "rolls_left": position.rolls_left if has_dice else None,
            "action": action,
            "move": made["move"],
            "asked": self.move.asked,
            "illegal": self.move.asked_words,
            "best": best["move"] if has_dice and choice.is_graded else None,
            "regret": self.regret,
            "luck": self.swing if self.has_all_rolls else None,
            "expected": self.after,
            "habit": choice.habit(made) if self.is_mistake else None,
            "win_chances": self.win_chances,
            "own_value": None if own_value is None else float(own_value),
            "options": [
                one | {"purpose": choice.purpose(one, made)} | self._own_estimates(one)
                for one in options
            ],
        }


@dataclass
class PlayerAnalysis:
    """One player's game, whose sum is: the optimum + `swing` - `regret` = `expected`."""

    name: str
    card: Position
    moves: list[GradedMove]
    optimum: float | None

    @property
    def regret(self) -> float | None:
        """That of the moves whose dice are known."""
        known = [move.regret for move in self.moves if move.regret is not None]
        return None if self.optimum is None or (self.moves and not known) else sum(known)

    @property
    def expected(self) -> float | None:
        """The result, or in an unfinished game the result to expect."""
        return self.moves[-1].after if self.moves else self.optimum

    @property
    def swing(self) -> float | None:
        return None if self.optimum is None else sum(move.swing or 0 for move in self.moves)

    @property
    def unknown_words(self) -> str:
        """A sentence on what a score sheet leaves out, or nothing if every roll is known."""
        boxes_only = {len(one.move.position.card) for one in self.moves if not one.move.has_dice}
        in_part = {len(one.move.position.card) for one in self.moves if not one.has_all_rolls}
        parts = {"no dice": boxes_only, "some rolls missing": in_part - boxes_only}
        gaps = [f"{gap} for {counted(len(turns), 'turn')}" for gap, turns in parts.items() if turns]
        return f"With {', and '.join(gaps)}, luck cannot be told from choice." if gaps else ""

    @property
    def illegal_words(self) -> str:
        """A sentence on how many moves were not the agent's own, or nothing if all were."""
        count = sum(one.move.asked is not None for one in self.moves)
        words = f"Illegal moves: {count} of {len(self.moves)}. Each scored the first box allowed."
        return words if count else ""

    @property
    def costliest(self) -> list[GradedMove]:
        mistakes = (move for move in self.moves if move.is_mistake)
        return sorted(mistakes, key=lambda move: -(move.regret or 0))[:_COSTLIEST_SHOWN]

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "score": self.card.score,
            "regret": self.regret,
            "luck": None if self.unknown_words else self.swing,
            "expected": self.expected,
            "unknown": self.unknown_words or None,
            "illegal": self.illegal_words or None,
            "costliest": [
                {"number": one.number, "words": one.mistake_words()} for one in self.costliest
            ],
            "moves": [move.summary() for move in self.moves],
        }


def sheet_halves(rows: list[Row]) -> list[list[Row]]:
    """A score sheet in two halves, split after the upper section if that is near the middle."""
    middle = (len(rows) + 1) // 2
    ends = (i for i in range(1, len(rows)) if rows[i - 1].is_sum and not rows[i].is_sum)
    fold = next((end for end in ends if abs(end - middle) <= 1), middle)
    return [rows[:fold], rows[fold:]]


def _tables(moves: Sequence[Move], last_cards: Sequence[Position]) -> list[list[Position]]:
    """Every seat's position at each move. A waiting player has the card of their next move."""
    cards, tables = list(last_cards), []
    for seat, position, *_ in reversed(moves):
        tables.append([*cards[:seat], position, *cards[seat + 1 :]])
        cards[seat] = replace(position, dice=())
    return tables[::-1]


def _goal(played: Played) -> tuple[int | None, float | None]:
    """The target that moves are graded for, if any, and what perfect play expects, if known."""
    rules, start, target = played.cards[0].rules, played.start, played.target
    if not is_solvable(rules):
        return None, None
    if target is not None:
        try:
            return target, optimal_value(rules, start, target)
        except TooLargeError as error:
            warnings.warn(f"The moves are graded for points. {error}", stacklevel=2)
    return None, optimal_value(rules, start) + (start.score if start else 0)


class Analysis:
    """The analysis of a game, whose seats have these `names`.

    `agents`, by seat, add their own opinions. `with_wins` adds the chances to win at a table.
    """

    def __init__(
        self,
        played: Played,
        names: Sequence[str],
        agents: Mapping[int, Player] | None = None,
        with_wins: bool = True,
    ) -> None:
        self.rules = played.cards[0].rules
        self.cards = [replace(card, dice=()) for card in played.cards]
        self.target, self.optimum = _goal(played)
        # For judging a mistake's size: in Yahtzee about a point, or else a percentage point.
        self.unit = (self.optimum or 0) / 250 if self.target is None else 0.01
        self.is_over = not any(map(turns_left, played.cards))
        self._with_wins = with_wins and len(names) > 1 and self.optimum is not None
        self.moves = list(self._grade(played))
        self.players = []
        for seat, (name, card) in enumerate(zip(names, played.cards, strict=True)):
            moves = [one for one in self.moves if one.move.seat == seat]
            self.players.append(PlayerAnalysis(name, card, moves, self.optimum))
        for seat, agent in (agents or {}).items():
            moves = self.players[seat].moves
            opinions = opinions_of(agent, [move.table for move in moves], seat, played.target)
            for move, opinion in zip(moves, opinions, strict=True):
                move.opinion = opinion

    def _turn_chances(
        self, table: list[Position], seat: int
    ) -> tuple[ChanceFunction, bool, Array] | None:
        """The mover's chances to win, whether they are exact, and the rivals' shares."""
        position, *rivals = in_order_from(table, seat)
        try:
            return *chance_to_win(position, rivals), rivals_shares(position, rivals)
        except TooLargeError as error:
            warnings.warn(f"The chances to win are left out. {error}", stacklevel=2)
            self._with_wins = False
            return None

    def _grade(self, played: Played) -> Iterator[GradedMove]:
        book, turn = rulebook_of(self.rules), None
        expected = [self.optimum] * len(played.cards)
        rolls_due = book.rerolls if played.start is None else played.start.rolls_left
        is_new_turn = True
        tables = [*_tables(played.moves, self.cards), self.cards]
        for number, move in enumerate(played.moves, start=1):
            table, after = tables[number - 1 : number + 1]
            seat, position, action, has_dice, *_ = move
            if is_new_turn:
                turn = self._turn_chances(table, seat) if self._with_wins else None
            choice = Choice(position, self.target, turn[0] if turn else None)
            if move.may_be_last and choice.best["action"] < book.n_keep_actions:
                # The player is not blamed for stopping, since there may have been no roll left.
                move = move._replace(position=(position := replace(position, rolls_left=0)))
                choice = Choice(position, self.target, turn[0] if turn else None)
            made, wins = choice.option(action), None
            if turn:
                own = made["win_chance"]
                wins = np.roll([own, *(1 - own) * turn[2]], seat).tolist()
            has_all_rolls = has_dice and position.rolls_left == rolls_due
            shown = table if has_dice else [replace(one, dice=()) for one in after]
            before, is_exact = expected[seat], bool(turn and turn[1])
            graded = GradedMove(
                number, move, table, shown, choice, made, before, has_all_rolls, wins, is_exact
            )
            expected[seat], is_new_turn = graded.after, action >= book.n_keep_actions
            rolls_due = book.rerolls if is_new_turn else position.rolls_left - 1
            yield graded

    @property
    def result_words(self) -> str:
        scores = [player.card.score for player in self.players]
        top = max(scores)
        winners = [player.name for player in self.players if player.card.score == top]
        if not self.is_over:
            return "The game is not finished."
        if self.target is not None:
            verb = "reaches" if top >= self.target else "misses"
            return f"Final score: {top} points, which {verb} the target."
        if len(scores) == 1:
            return f"Final score: {top} points."
        if len(winners) == 1:
            return f"The winner is {winners[0]}, with {top} points!"
        return f"{' and '.join(winners)} share the win, with {top} points each!"

    def summary(self) -> dict[str, Any]:
        return {
            "rules": str(self.rules),
            "target": self.target,
            "optimum": self.optimum,
            "finished": self.is_over,
            "players": [player.summary() for player in self.players],
        }
