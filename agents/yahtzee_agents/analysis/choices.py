"""The choice in one position: its moves ranked, and the sentences that explain them."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from yahtzee_agents.analysis.aims import aims_among, scoring_moves_after
from yahtzee_agents.analysis.ranking import QFunction, rank_moves, states_of, value_moves
from yahtzee_agents.analysis.reaching import chance_to_reach
from yahtzee_agents.analysis.winning import turns_left
from yahtzee_agents.analysis.words import aim_words, estimate_words, loss_words, percent
from yahtzee_agents.evaluation.habits import habits_of, is_bonus_open, upper_pars
from yahtzee_agents.players.heuristics.expert import ExpertAgent
from yahtzee_env import Position, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.names import dice_words
from yahtzee_env.game.rulebook import keep_action, kept_dice, rulebook_of
from yahtzee_env.observation.encoding import mdp_state_of
from yahtzee_env.solver.points import BEST_WITHIN, is_solvable
from yahtzee_env.solver.targets import BEST_CHANCE_WITHIN
from yahtzee_env.support.strings import counted

Option = dict[str, Any]  # as `rank_moves` lists them, but with a target `regret` is in chance
_LOSES_BONUS = "loses the upper bonus"
_WIN_SHOWN = 0.0005  # a smaller difference between two chances to win would not show


@functools.lru_cache(maxsize=2)
def _experts_values(rules: Rules) -> QFunction:
    return ExpertAgent(rules).move_values


def _card_after(position: Position, action: int) -> Position:
    games = Games(1, position.rules)
    games.states[0] = states_of([position])
    games.move([action])
    return games.positions()[0]


def _bonus_words(before: Position, action: int) -> str:
    """What the move does to the upper bonus, if it fills an upper box while that is open."""
    book, after = rulebook_of(before.rules), _card_after(before, action)
    box = action - book.n_keep_actions
    was_open, is_open = (
        np.array([name not in one.card for name in book.names]) for one in (before, after)
    )
    if box not in book.upper or not is_bonus_open(book, was_open, before.upper_total):
        return ""
    if not is_bonus_open(book, is_open, after.upper_total):
        return "wins the upper bonus" if after.upper_bonus else _LOSES_BONUS
    lead = round(after.upper_total - upper_pars(book)[~is_open].sum())
    pace = f"{abs(lead)} {'ahead of' if lead > 0 else 'behind'} the pace" if lead else "on pace"
    return f"puts the upper boxes {pace} for the bonus"


class Choice:
    """The moves in `position`, best first: for points, or for the chance of a `target`.

    If the game is too large to solve, they are in `expert`'s order, and their figures are None.
    With `win`, each has its `win_chance` too.
    """

    def __init__(
        self, position: Position, target: int | None = None, win: QFunction | None = None
    ) -> None:
        rules = position.rules
        self.position, self.target, self.is_graded = position, target, is_solvable(rules)
        self._book, self._win = rulebook_of(rules), win
        self._value = None if self.is_graded else _experts_values(rules)
        self._chance = None if target is None else chance_to_reach(position, target)
        self.options = rank_moves(position, value=self._value, chance=self._chance)
        self.best = self.options[0]
        if not self.is_graded:
            for option in self.options:
                option |= {"value": None, "regret": None}
        elif target is not None:
            top = max(option["chance"] for option in self.options)
            for option in self.options:
                option["regret"] = top - option["chance"]
        if win:
            _, (chances,) = value_moves(mdp_state_of(position, rules), rules, None, win)
            for option in self.options:
                option["win_chance"] = min(float(chances[option["action"]]), 1.0)

    def option(self, action: int) -> Option:
        """The option for a legal action, which may be a second way to keep the same dice."""
        dice = self.position.dice
        if action < self._book.n_keep_actions:
            action = keep_action(dice, kept_dice(dice, action))
        return next(option for option in self.options if option["action"] == action)

    def expected(self, option: Option) -> float:
        """The expected final score after the move, or the chance of the target."""
        return float(
            self.position.score + option["value"] if self.target is None else option["chance"]
        )

    def is_mistake(self, option: Option) -> bool:
        within = BEST_WITHIN if self.target is None else BEST_CHANCE_WITHIN
        return self.is_graded and option["regret"] > within

    def wins_more(self, option: Option) -> bool:
        """Whether it is better for the win than the best move for points."""
        return bool(option.get("win_chance", 0) > self.best.get("win_chance", 0) + _WIN_SHOWN)

    @property
    def best_for_win(self) -> Option:
        best = max(self.options, key=lambda option: option.get("win_chance", 0))
        return best if self.wins_more(best) else self.best

    def shortlist(self, count: int, made: Option | None = None) -> Sequence[Option]:
        """The first `count` options, and always the move made and the best for the win."""
        return [
            option
            for rank, option in enumerate(self.options)
            if rank < count or option is made or option is self.best_for_win
        ]

    def habit(self, option: Option) -> str:
        """The kind of mistake that the move is."""
        made, best = (np.array([one["action"]]) for one in (option, self.best))
        return habits_of(self._book, states_of([self.position]), made, best)[0][0]

    def purpose(self, option: Option) -> str:
        """What the move is for, in words that follow "It" or "which"."""
        position, action, book = self.position, option["action"], self._book
        if action < book.n_keep_actions:
            return self._keep_purpose(option)
        after = _card_after(position, action)
        earned = after.score - position.score
        gain = "earns a Yahtzee bonus, so " * (after.yahtzee_bonuses > position.yahtzee_bonuses)
        if not turns_left(after):
            return f"{gain}ends the game on {counted(after.score, 'point')}"
        gain += f"gets {counted(earned, 'point')} now"
        if self.target is not None and self.target > after.score:
            gain += f", with {self.target - after.score} more needed"
        elif self.is_graded:
            gain += f" and about {option['value'] - earned:.1f} later"
        bonus = _bonus_words(position, action)
        return f"{gain}, and {bonus}" if bonus else gain

    def _keep_purpose(self, option: Option) -> str:
        position, book = self.position, self._book
        chance = self._win if self.wins_more(option) else self._chance
        moves = list(scoring_moves_after(position, option["action"], self._value, chance))
        found = aims_among(book, moves)
        words = aim_words(found) if found else "has nothing left to aim for"
        # A small score that wins the bonus is often the reason for a keep, though it is no aim.
        needed = (book.rules.upper_target - position.upper_total) * bool(book.rules.upper_bonus)
        bonus = sum(m.probability for m in moves if m.box in book.upper and m.points >= needed > 0)
        if bonus:
            return f"{words}, and wins the upper bonus this turn: {percent(round(bonus, 12))}"
        return words

    def cost_words(self, option: Option) -> str:
        return loss_words(option["regret"], in_chances=self.target is not None)

    def win_words(self, option: Option) -> str:
        """A sentence if the move gives up points for a better chance to win, or else nothing."""
        if not self.wins_more(option):
            return ""
        ours, usual = estimate_words(option["win_chance"]), self.best["win_chance"]
        return f" But it is better for the win: {ours}, against {percent(usual, 1, exact=False)}."

    def mistake_words(self, option: Option, gap: str = " ") -> str:
        """A mistake with its place in the game and, after the `gap`, the move that was better."""
        position, best, cost = self.position, self.best, self.cost_words(option)
        if _bonus_words(position, option["action"]) == _LOSES_BONUS:
            cost += ", and lost the upper bonus"
        return (
            f"Turn {len(position.card) + 1}, with {dice_words(position.dice)}: "
            f'"{option["move"]}" cost {cost}.{self.win_words(option)}{gap}'
            f'Best was "{best["move"]}", which {self.purpose(best)}.'
        )

    def move_words(self, option: Option) -> str:
        return f'"{option["move"]}" {self.purpose(option)}.'

    def price_words(self, option: Option) -> str:
        """A move, with what it is for and what it costs."""
        said = self.move_words(option)
        if not self.is_graded:
            return said
        if not self.is_mistake(option):
            return f"{said} No move is better for points."
        return f"{said} It costs {self.cost_words(option)}.{self.win_words(option)}"
