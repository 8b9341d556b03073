"""Win regret: the share of the win that a move loses against the best, at a table of two."""

import numpy as np

from yahtzee_env import InputError, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.settings import MAX_BOXES
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.endings import START, check_fits, estimate_entries
from yahtzee_env.solver.points import regrets
from yahtzee_env.solver.table_solver import from_states, is_solved, move_shares
from yahtzee_env.support.arrays import Array, Ints
from yahtzee_env.support.errors import whole_number

LAST_TURNS = 2  # in Yahtzee, one more takes ten times as long
_QUICK_WORK = 4 * 10**8  # entries × the hands planned for each: a second or so


def default_turns(rules: Rules) -> int:
    """The turns that are quick to grade. It ignores what is cached, so results are reproducible."""
    book = rulebook_of(rules)
    hands = rules.rolls * (len(book.hands.keeps) + len(book.hands.rolls))
    is_quick = estimate_entries(book, START)[0] * hands <= _QUICK_WORK and is_solved(rules)
    return book.n_boxes if is_quick else min(LAST_TURNS, book.n_boxes)


def graded_turns(asked: int | str | None, rules: Rules, players: int) -> int:
    """How many of each player's last turns to grade, for the argument `regret_turns`."""
    if asked is None:
        return default_turns(rules) if players == 2 else 0
    book = rulebook_of(rules)
    is_all = isinstance(asked, str) and asked.strip().lower() == "all"
    turns = whole_number("regret_turns, if not all,", MAX_BOXES if is_all else asked, 0, MAX_BOXES)
    if turns and players != 2:
        raise InputError(f"Win regret is known for two players, not {players}. Duel them in pairs.")
    if turns >= book.n_boxes > LAST_TURNS:
        try:
            check_fits(book)
        except TooLargeError as error:
            raise TooLargeError(f"{error} Or grade only the last few turns.") from None
    return min(turns, book.n_boxes)


class WinRegrets:
    """Adds up the regrets of the moves that a batch of games makes in its last `turns` turns."""

    def __init__(self, games: Games, turns: int) -> None:
        self._games, self._first_turn = games, games.book.n_boxes - turns
        self.sums: Array = np.zeros((games.players, games.count))  # [seat, game]

    def add(self, seat: int, actions: Ints) -> None:
        """Grade the moves that `seat` is about to make."""
        games = self._games
        is_late = games.states[:, seat, engine.TURN] >= self._first_turn
        if len(some := np.flatnonzero(is_late & games.holds_dice()[:, seat])):
            shares = move_shares(games.rules, from_states(games.states[some]))
            self.sums[seat, some] += regrets(shares, actions[some])
