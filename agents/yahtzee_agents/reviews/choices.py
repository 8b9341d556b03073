"""The choice in one position: its moves ranked, and the sentences that explain them.

A keep's value is the mean value of the scoring moves that can end the turn. Its aims are the moves
above that mean, which need not be the likeliest: 2 3 4 5 is kept for the large straight, not the
small. Two keeps are compared on the aims of both.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.evaluation.grading import habits_of, is_bonus_open, upper_pars
from yahtzee_agents.reviews.ranking import (
    ROUNDING,
    ChanceFunction,
    best_moves,
    chance_to_reach,
    rank_moves,
    states_of,
    turns_left,
    value_moves,
)
from yahtzee_env import Position
from yahtzee_env.env.games import Games
from yahtzee_env.game import scoring
from yahtzee_env.game.names import box_words, dice_words
from yahtzee_env.game.rulebook import Hands, Rulebook, keep_action, kept_dice, rulebook_of
from yahtzee_env.observation.encoding import mdp_state_of
from yahtzee_env.planning.transitions import throws_of
from yahtzee_env.solver.points import BEST_WITHIN, is_solvable
from yahtzee_env.solver.targets import BEST_CHANCE_WITHIN
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.strings import counted

_MOST_AIMS = 3
# An aim after the first is listed only with this share of the first one's gain, and this chance.
_LEAST_SHARE = 0.1
_LEAST_CHANCE = 0.02
_LOSES_BONUS = "loses the upper bonus"
_WIN_SHOWN = 0.0005  # a smaller difference between two chances to win would not show

Option = dict[str, Any]  # as from `rank_moves`, except that with a target `regret` is a chance


def percent(chance: float, decimals: int = 0, exact: bool = True) -> str:
    """A chance as a percentage, which reads 0% or 100% only if it is exactly that."""
    step = 0.1**decimals / 100
    if exact and chance in (0, 1):
        return f"{chance:.0%}"
    if chance < step:
        return f"under {step:.{decimals}%}"
    if chance > 1 - step:
        return f"over {1 - step:.{decimals}%}"
    return f"{chance:.{decimals}%}"


def estimate_words(chance: float) -> str:
    words = percent(chance, 1, exact=False)
    return f"about {words}" if words[0].isdigit() else words


def aim_words(aims: Sequence[dict[str, Any]]) -> str:
    return "aims for " + ", or ".join(f"{one['aim']}: {percent(one['chance'])}" for one in aims)


def amount(size: float, in_chances: bool = False) -> str:
    """Points, or a chance in percentage points, with enough decimals to show a digit but 0."""
    size *= 100 if in_chances else 1
    exponent = int(f"{size:.0e}".partition("e")[2])  # once rounded, so that 0.096 reads 0.1
    decimals = min(max(-exponent, 1), 4)
    return f"{size:.{decimals}f}"


def rounded_sum(
    before: float, regret: float | None, after: float, in_chances: bool = False
) -> tuple[float, float, float, float]:
    """The terms of before + luck - regret = after, rounded so that they still add up."""
    scale = 100 if in_chances else 1
    before, regret, after = (round(scale * term, 1) for term in (before, regret or 0, after))
    return before, round(after - before + regret, 1) + 0, regret, after


class ScoringMove(NamedTuple):
    probability: float
    box: int
    points: int
    earns_yahtzee_bonus: bool
    wins_upper_bonus: bool
    value: float
    chance: float


def _roll_onto(kept: Array, hands: Hands) -> Array:
    """The probability of each roll, given that of each keep."""
    throws = throws_of(hands)
    return np.bincount(throws.rolls, kept.repeat(throws.counts) * throws.chances, len(hands.rolls))


def scoring_moves_after(
    position: Position, keep: int, chance: ChanceFunction | None = None
) -> Iterator[ScoringMove]:
    """The scoring moves that can end the turn after the action `keep`, under best play."""
    book = rulebook_of(position.rules)
    first_roll, _, filled, upper, bonuses_left = mdp_state_of(position, book.rules)[0].tolist()
    needed = (book.rules.upper_target - position.upper_total) * bool(book.rules.upper_bonus)
    kept = np.zeros(len(book.hands.keeps))
    kept[book.hands.keep[first_roll, keep]] = 1
    for left in reversed(range(position.rolls_left)):
        rolled, kept = _roll_onto(kept, book.hands), np.zeros_like(kept)
        if not (rolls := np.flatnonzero(rolled).tolist()):
            return
        states = np.array([[roll, left, filled, upper, bonuses_left] for roll in rolls])
        values, chances = value_moves(states, book.rules, chance)
        for row, action in enumerate(best_moves(book, values, chances).tolist()):
            roll, box = rolls[row], action - book.n_keep_actions
            if box < 0:
                kept[book.hands.keep[roll, action]] += rolled[roll]
                continue
            points = scoring.box_offers(book, roll, filled)[book.names[box]]
            yield ScoringMove(
                float(rolled[roll]),
                box,
                points,
                scoring.earns_yahtzee_bonus(book.book, roll, bonuses_left),
                box in book.upper and points >= needed > 0,
                float(values[row, action]),
                float(chances[row, action]),
            )


class Aim(NamedTuple):
    """A way for the turn to end: with a bonus, or with at least so many points in a box."""

    words: str
    box: int | None = None
    least: int = 0

    def is_met_by(self, move: ScoringMove) -> bool:
        if self.box is None:
            return move.wins_upper_bonus if self is _UPPER_BONUS else move.earns_yahtzee_bonus
        return move.box == self.box and move.points >= self.least

    def chance(self, moves: Sequence[ScoringMove]) -> float:
        """Rounded, so that a certainty is 1."""
        return round(sum(one.probability for one in moves if self.is_met_by(one)), 12)

    def mean_points(self, moves: Sequence[ScoringMove]) -> float:
        """What the box pays on average when the aim is met, or 0 if it never is."""
        points = sum(one.probability * one.points for one in moves if self.is_met_by(one))
        return points / (self.chance(moves) or 1)

    def repeats(self, other: "Aim", moves: Sequence[ScoringMove]) -> bool:
        """Whether both are for one box, or are met by the same ones of these moves."""
        is_same_box = self.box is not None and self.box == other.box
        return is_same_box or all(self.is_met_by(one) == other.is_met_by(one) for one in moves)


_UPPER_BONUS, _YAHTZEE_BONUS = Aim("the upper bonus this turn"), Aim("a Yahtzee bonus")


def _box_aim(book: Rulebook, box: int, least: int) -> Aim:
    name, pays = box_words(book.names[box]), book.points[:, box]
    if len(np.unique(pays[pays > 0])) > 1:
        name = f"{least}{' or more' * bool(least < pays.max())} in {name}"
    return Aim(name, box, least)


def _weights_and_worths(moves: Sequence[ScoringMove]) -> tuple[Array, Array]:
    """Each move's probability, and its chance of the goal if those differ, or else its value."""
    weights, values, chances = np.array([(m.probability, m.value, m.chance) for m in moves]).T
    return weights, chances if np.ptp(chances) > ROUNDING * chances.max() else values


def _aims_among(book: Rulebook, moves: list[ScoringMove]) -> list[Aim]:
    """The main aims of the keep that leads to these scoring moves."""
    weights, worths = _weights_and_worths(moves)
    # With this tiny amount, the likeliest move comes first if all have the same value.
    advantages = worths - weights @ worths + ROUNDING * np.abs(worths).max()
    gains: dict[int | None, float] = defaultdict(float)  # by box, or None for a Yahtzee bonus
    least: dict[int | None, int] = {}
    for move, gain in zip(moves, (weights * advantages).tolist(), strict=True):
        if gain > 0 and (move.points or move.earns_yahtzee_bonus):
            box = None if move.earns_yahtzee_bonus else move.box
            gains[box] += gain
            least[box] = min(move.points, least.get(box, move.points))
    found: list[Aim] = []
    for box in sorted(gains, key=lambda box: -gains[box]):
        aim = _YAHTZEE_BONUS if box is None else _box_aim(book, box, least[box])
        is_large = gains[box] >= _LEAST_SHARE * max(gains.values())
        if not found or (is_large and aim.chance(moves) >= _LEAST_CHANCE):
            found.append(aim)
    return found[:_MOST_AIMS]


def aims(
    position: Position, action: int, chance: ChanceFunction | None = None
) -> list[dict[str, Any]]:
    """The main aims of a keep, with their chances. A scoring move has none."""
    book = rulebook_of(position.rules)
    if action >= book.n_keep_actions:
        return []
    moves = list(scoring_moves_after(position, action, chance))
    return [{"aim": aim.words, "chance": aim.chance(moves)} for aim in _aims_among(book, moves)]


def compared_aims(
    book: Rulebook, better: list[ScoringMove], worse: list[ScoringMove]
) -> tuple[list[Aim], bool]:
    """The aims of two keeps, led by the one that accounts for most of their difference.

    An aim accounts for the difference in its chance, times its worth over a miss of every aim. Also
    returns whether what follows such a miss accounts for more than any aim.
    """
    moves, sides = better + worse, [one for one in (better, worse) if one]
    # A small score that wins the bonus is often the reason for a keep, without being an aim.
    found = [_UPPER_BONUS] if _UPPER_BONUS.chance(moves) else []
    for aim in (aim for side in sides for aim in _aims_among(book, side)):
        if not any(aim.repeats(other, moves) for other in found):
            found.append(aim)
    if not (better and worse and found):
        return found[:_MOST_AIMS], False
    weights, worths = _weights_and_worths(moves)
    leads = np.where(np.arange(len(moves)) < len(better), weights, -weights)
    is_met = np.array([list(map(aim.is_met_by, moves)) for aim in found])
    missed = ~is_met.any(0)
    miss = np.average(worths[missed], weights=weights[missed]) if missed.any() else worths.min()
    shares = [leads @ met * (np.average(worths, weights=weights * met) - miss) for met in is_met]
    lead = found[int(np.argmax(shares))]
    likely = (aim for aim in found if max(map(aim.chance, sides)) >= _LEAST_CHANCE)
    others = sorted(likely, key=lambda aim: -abs(shares[found.index(aim)]))
    noise = ROUNDING * np.abs(worths).max()
    are_misses_more = bool(leads @ (missed * (worths - miss)) > max(*shares, noise))
    return list(dict.fromkeys([lead, *others]))[:_MOST_AIMS], are_misses_more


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

    If the game is too large to solve, they are in `expert`'s order, and have no value or regret.
    With `win`, each has its `win_chance` too.
    """

    def __init__(
        self, position: Position, target: int | None = None, win: ChanceFunction | None = None
    ) -> None:
        rules = position.rules
        self.position, self.target, self.is_graded = position, target, is_solvable(rules)
        self._book, self._win = rulebook_of(rules), win
        self._chance = None if target is None else chance_to_reach(position, target)
        self.options = rank_moves(position, self._chance)
        self.best = self.options[0]
        self._found: dict[int, list[ScoringMove]] = {}
        self._compared: dict[int, tuple[list[Aim], bool]] = {}
        if not self.is_graded:
            for option in self.options:
                option |= {"value": None, "regret": None}
        elif target is not None:
            top = max(option["chance"] for option in self.options)
            for option in self.options:
                option["regret"] = top - option["chance"]
        if win:
            _, (chances,) = value_moves(mdp_state_of(position, rules), rules, win)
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

    @property
    def is_decided(self) -> bool:
        """Whether no move matters, because the target is out of reach or cannot be missed."""
        return {option.get("chance") for option in self.options} in ({0}, {1})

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

    def purpose(self, option: Option, against: Option | None = None) -> str:
        """What the move is for, in words that follow "It" or "which".

        Every keep is described by the aims that tell the best move from the one `against`, which
        by default is the second best.
        """
        position, action = self.position, option["action"]
        if moves := self._outcomes(option):
            shared, misses_lead = self._comparison(against)
            own = _aims_among(self._book, moves)[:1]
            extra = [aim for aim in own if not any(aim.repeats(one, moves) for one in shared)]
            chances = [f"{aim.words} ({percent(aim.chance(moves))})" for aim in shared + extra]
            listed = " or ".join(filter(None, [", ".join(chances[:-1]), *chances[-1:]]))
            words = f"gets {listed}" if listed else "has nothing left to aim for"
            fallback = misses_lead and self._after_a_miss(moves, shared)
            return f"leaves {fallback} if it misses, and {words}" if fallback else words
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

    def reason(self, option: Option) -> str:
        """Why the best move is better than this one, in words that follow "which"."""
        ours, theirs = self._outcomes(self.best), self._outcomes(option)
        shared, misses_lead = self._comparison(option)
        misses = [self._after_a_miss(moves, shared) for moves in (ours, theirs)]
        if misses_lead and all(misses) and misses[0] != misses[1]:
            return f"leaves more to come if it misses: {misses[0]}, against {misses[1]}"
        if ours and theirs and shared:
            aim = shared[0]
            more, less = (aim.chance(moves) for moves in (ours, theirs))
            if more > less and percent(more) != percent(less):
                return f"gets {aim.words} more often: {percent(more)}, against {percent(less)}"
            more, less = (aim.mean_points(moves) for moves in (ours, theirs))
            if aim.box is not None and round(more, 1) > round(less, 1) > 0:
                box = box_words(self._book.names[aim.box])
                return f"scores more in {box} when it hits: {more:.1f}, against {less:.1f}"
        return self.purpose(self.best, option)

    def _outcomes(self, option: Option) -> list[ScoringMove]:
        """The ways in which a keep can end the turn. A box has none."""
        action, chance = option["action"], self._win if self.wins_more(option) else self._chance
        if action < self._book.n_keep_actions and action not in self._found:
            self._found[action] = list(scoring_moves_after(self.position, action, chance))
        return self._found.get(action, [])

    def _comparison(self, against: Option | None) -> tuple[list[Aim], bool]:
        other = self.options[:2][-1] if against is None or against is self.best else against
        if (action := other["action"]) not in self._compared:
            worse = self._outcomes(other)
            if self.target is None:  # compare them on points, even if it is played for the win
                worse = [one._replace(chance=1) for one in worse]
            self._compared[action] = compared_aims(self._book, self._outcomes(self.best), worse)
        return self._compared[action]

    def _after_a_miss(self, moves: list[ScoringMove], shared: list[Aim]) -> str:
        """What to expect once the turn has met none of the aims, or nothing if it cannot miss."""
        missed = [one for one in moves if not any(aim.is_met_by(one) for aim in shared)]
        if not (missed and self.is_graded):
            return ""
        weights = [one.probability for one in missed]
        value, chance = np.average([(one.value, one.chance) for one in missed], 0, weights)
        if self.target is None or self.is_decided:
            return f"{value:.1f} points"
        return f"a chance of {percent(chance, 1)}"

    def cost_words(self, option: Option) -> str:
        if self.target is None:
            return f"{amount(option['regret'])} points"
        return f"{amount(option['regret'], in_chances=True)} percentage points"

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
            f'Best was "{best["move"]}", which {self.reason(option)}.'
        )

    def move_words(self, option: Option, against: Option | None = None) -> str:
        return f'"{option["move"]}" {self.purpose(option, against)}.'

    def price_words(self, option: Option, against: Option | None = None) -> str:
        """A move, with what it is for and what it costs."""
        said = self.move_words(option, against)
        if not self.is_graded:
            return said
        if not self.is_mistake(option):
            return f"{said} No move is better for points."
        return f"{said} It costs {self.cost_words(option)}.{self.win_words(option)}"
