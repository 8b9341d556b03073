"""Advice on one position: for points, for a target or for the win."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from yahtzee_agents.analysis import reaching, winning
from yahtzee_agents.analysis.aims import aims
from yahtzee_agents.analysis.ranking import QFunction, rank_moves
from yahtzee_agents.players.loading import UNSTATED, unstated
from yahtzee_agents.terminal.advice.saved_position import saved_table
from yahtzee_agents.terminal.advice.typed_position import CardLike, own_position, rivals_of
from yahtzee_env import InputError, Position, Rules, RulesLike, resolve_rules
from yahtzee_env.game.targets import check_target
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import check_solvable
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted
from yahtzee_env.text.notation import parse_dice


class SavedDice:
    """The default of `dice`, which stands for the dice on the saved game's table."""


FIRST_ROLL = unstated(Rules().rolls - 1)  # stands for the rolls left after any game's first roll


def advise(
    dice: str | Sequence[int] | type[SavedDice] | None = SavedDice,
    rolls_left: int = FIRST_ROLL,
    card: CardLike = "",
    yahtzee_bonuses: int = 0,
    rules: RulesLike = UNSTATED,
    target: int | None = None,
    against: CardLike | Sequence[CardLike] | None = None,
    game: str | Path | None = None,
) -> dict[str, Any]:
    """Rank the moves in one position: by points, for a target score or for the win.

    Args:
        dice: The dice in hand, as text such as `"44456"` or as a list of faces. Leave it out if the
            saved `game` has dice on the table.
        rolls_left: The rolls left in this turn. By default, as many as after a first roll.
        card: The filled boxes, as text such as `"ones=3, yahtzee=x"`, where `x` is a crossed-out
            box, or as a dict from box to points.
        yahtzee_bonuses: The number of Yahtzee bonuses already earned.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`.
        target: Rank the moves by the chance of a final score of at least this.
        against: Rank the moves by the chance to beat this card, or this list of cards in the order
            in which the rivals play after you. Against one rival, the chances are exact if the rest
            of the game is quick to solve. The result's `exact` is false if they are estimates.
        game: A saved game, which gives the rules, the cards and any dice on the table. With several
            players and no `target`, the moves are ranked for the win.

    Returns:
        What `yahtzee advise --json` prints. `options` lists the distinct moves, best first. Each
        has its `action`, its `move` in words, its `value` and `regret` in points, and for a target
        or the win its `chance`. The other keys are `rules`, `dice`, `rolls_left`, `score`,
        `expected_score`, `aims`, `goal`, `exact`, `target`, `verdict`, `player` and `rivals`.

    Raises:
        InputError: If the position cannot occur, or the game is too large to solve. Also if
            `target` is given with `against`, or `game` with `card`, `yahtzee_bonuses`, `rules` or
            `against`.
        OSError: If `game` cannot be read.
    """
    hand: Any = None if dice is SavedDice else dice
    left = None if rolls_left is FIRST_ROLL else rolls_left
    names: Sequence[str | None]
    if game is None:
        if isinstance(hand, str) and hand.lower().endswith(".json"):
            raise InputError(f"{quoted(hand)} is not dice. For a saved game, put --game before it.")
        rules = resolve_rules(rules)
        hand = parse_dice(hand, rules) if isinstance(hand, str) else hand
        position = own_position(hand, left, card, yahtzee_bonuses, rules)
        if not position.dice:
            raise InputError("Advice needs the dice in your hand, or a saved game.")
        rivals = [] if against is None else rivals_of(position, against)
        if rivals and target is not None:
            raise InputError("Give --target or --against, not both: moves are ranked for one goal.")
        names = [None] * (1 + len(rivals))
    else:
        _refuse_what_a_game_has(card, yahtzee_bonuses, rules, against)
        names, (position, *rivals) = saved_table(user_path(game, "game"), hand, left)

    target = None if target is None else check_target(target)
    check_solvable(position.rules)
    goal, chance, exact = _goal(position, rivals, target, rivals_asked_for=game is None)
    best, *_ = options = rank_moves(position, chance=chance)
    return {
        "rules": str(position.rules),
        "dice": list(position.dice),
        "rolls_left": position.rolls_left,
        "score": position.score,
        "options": options,
        "expected_score": position.score + best["value"],
        "aims": aims(position, best["action"], chance=chance),
        "goal": goal,
        "exact": exact,
        "target": target,
        "verdict": None if target is None else reaching.verdict(position, target, best["chance"]),
        "player": names[0],
        "rivals": [
            {"name": name, "score": rival.score, "turns_left": winning.turns_left(rival)}
            for name, rival in zip(names[1:], rivals, strict=True)
        ],
    }


def _refuse_what_a_game_has(card: Any, yahtzee_bonuses: Any, rules: Any, against: Any) -> None:
    given = {
        "--card": not isinstance(card, str) or card != "",
        "--yahtzee-bonuses": str(yahtzee_bonuses) != "0",
        "--rules": rules is not UNSTATED,
        "--against": against is not None,
    }
    if flags := [flag for flag, is_given in given.items() if is_given]:
        raise InputError(
            f"--game reads the rules and every card from its file. Leave out {' and '.join(flags)}."
        )


def _goal(
    position: Position, rivals: Sequence[Position], target: int | None, rivals_asked_for: bool
) -> tuple[str, QFunction | None, bool]:
    """What the moves are ranked by, their chances of it, and whether those are exact."""
    if target is not None:
        return "target", reaching.chance_to_reach(position, target), True
    if rivals:
        try:
            return "win", *winning.chance_to_win(position, rivals)
        except TooLargeError as error:
            if rivals_asked_for:
                raise
            warnings.warn(f"The moves are ranked by points, not for the win. {error}", stacklevel=3)
    return "points", None, True
