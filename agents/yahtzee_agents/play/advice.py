"""`advise`: advice on one typed or saved position, for points, a target or the win."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from yahtzee_agents.evaluation.tables import Blocks, Table, rules_title
from yahtzee_agents.play.match import Match, load_match
from yahtzee_agents.reviews import ranking
from yahtzee_agents.reviews.choices import aim_words, aims, estimate_words, percent
from yahtzee_agents.reviews.ranking import ChanceFunction, in_order_from, rank_moves
from yahtzee_env import YAHTZEE_BONUS, InputError, Position, Rules, RulesLike, resolve_rules
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.names import dice_words, spelt_box
from yahtzee_env.game.position import check_position
from yahtzee_env.game.targets import check_target
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import check_solvable
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted, whole_number
from yahtzee_env.support.strings import bare, counted, plain
from yahtzee_env.text.notation import parse_card, parse_dice
from yahtzee_env.text.phrases import tidy

CardLike = str | Mapping[str, int]

_BONUSES = "yahtzee_bonuses"
_BONUS_ENTRY = r"""["']?\byahtzee[ _-]?bonus(?:es)?["']?(?: *[=:] *| +)([0-9]{1,9})\b"""
_MOVES_SHOWN = 5
_VERDICTS = {
    "reached": "You have reached {} already, so the moves are ranked by points.",
    "certain": "Reaching {} is certain. Moves that keep it so are ranked by points.",
    "out_of_reach": "{} is out of reach, so the moves are ranked by points.",
}


def advise(
    dice: str | Sequence[int] | None = None,
    rolls_left: int | None = None,
    card: CardLike = "",
    yahtzee_bonuses: int = 0,
    rules: RulesLike | None = None,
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
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default,
            `classic`.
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
    names: Sequence[str | None]
    if game is None:
        if isinstance(dice, str) and dice.lower().endswith(".json"):
            raise InputError(f"{quoted(dice)} is not dice. For a saved game, put --game before it.")
        rules = Rules() if rules is None else resolve_rules(rules)
        position = _typed_position(card, rules, dice, rolls_left, yahtzee_bonuses)
        if not position.dice:
            raise InputError("Advice needs the dice in your hand, or a saved game.")
        rivals = [] if against is None else _typed_rivals(position, against)
        if rivals and target is not None:
            raise InputError("Give --target or --against, not both: moves are ranked for one goal.")
        names = [None] * (1 + len(rivals))
    else:
        is_given = {
            "--card": bool(card),
            "--yahtzee-bonuses": bool(yahtzee_bonuses),
            "--rules": rules is not None,
            "--against": against is not None,
        }
        if flags := " and ".join(filter(is_given.get, is_given)):
            raise InputError(f"--game reads the rules and cards from its file. Leave out {flags}.")
        match = _saved_match(user_path(game), dice, rolls_left)
        names = in_order_from([seat.name for seat in match.seats], match.seat)
        position, *rivals = in_order_from(match.positions(), match.seat)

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
        "verdict": None if target is None else ranking.verdict(position, target, best["chance"]),
        "player": names[0],
        "rivals": [
            {"name": name, "score": rival.score, "turns_left": ranking.turns_left(rival)}
            for name, rival in zip(names[1:], rivals, strict=True)
        ],
    }


def _goal(
    position: Position, rivals: Sequence[Position], target: int | None, rivals_asked_for: bool
) -> tuple[str, ChanceFunction | None, bool]:
    """What the moves are ranked by, their chances of it, and whether those are exact."""
    if target is not None:
        return "target", ranking.chance_to_reach(position, target), True
    if rivals:
        try:
            return "win", *ranking.chance_to_win(position, rivals)
        except TooLargeError as error:
            if rivals_asked_for:
                raise
            warnings.warn(f"The moves are ranked by points, not for the win. {error}", stacklevel=3)
    return "points", None, True


def _read_card(card: Any, rules: Rules) -> tuple[Any, Any]:
    """A card's boxes, and the Yahtzee bonuses that it states among them, or None."""
    if isinstance(card, Mapping) and not spelt_box(_BONUSES, rules):
        return {box: points for box, points in card.items() if box != _BONUSES}, card.get(_BONUSES)
    if not isinstance(card, str):
        return card, None
    if tidy(card) in ("empty", "none", "-"):
        return {}, None
    text = plain(card)  # with its line breaks, which end entries
    entries = list(re.finditer(_BONUS_ENTRY, text))
    if not entries or any("yahtzeebonus" in bare(box) for box in rules.boxes):
        return parse_card(card, rules), None
    if len(entries) > 1:
        raise InputError(f"The card gives {_BONUSES} twice.")
    # A paper card shows the bonuses' points, such as 200. No count of bonuses is that large.
    hundreds, rest = divmod(number := int(entries[0][1]), YAHTZEE_BONUS)
    return parse_card(text.replace(entries[0][0], ","), rules), number if rest else hundreds


def _typed_position(
    card: CardLike, rules: Rules, dice: Any = (), rolls_left: int | None = None, bonuses: int = 0
) -> Position:
    boxes, on_card = _read_card(card, rules)
    if on_card is not None and bonuses not in (0, on_card):
        raise InputError(f"{_BONUSES} is {bonuses}, but the card says {on_card}.")
    dice = parse_dice(dice, rules) if isinstance(dice, str) else dice
    position = Position(dice, rolls_left, boxes, on_card or bonuses, rules)
    return check_position(position, rules, may_be_full=not position.dice)  # a rival may be done


def _check_turns(own: Position, rivals: Sequence[Position]) -> None:
    """Check that the numbers of filled boxes fit the order of play.

    After the player come the rivals who have yet to play this round, and then those who have.
    """
    filled = least = len(own.card)
    for number, rival in enumerate(rivals, start=1):
        has = f"Rival {number} has {counted(len(rival.card), 'box', 'boxes')} filled"
        if len(rival.card) not in (filled, filled + 1):
            raise InputError(
                f"{has}, and you have {filled}. On your turn a rival has as many as you, or one "
                "more if they play before you. Give crossed-out boxes too, as name=x."
            )
        if len(rival.card) < least:
            raise InputError(
                f"{has}, so cannot sit after rival {number - 1}, who has {least}. "
                "Give the rivals in the order in which they play after you."
            )
        least = len(rival.card)


def _typed_rivals(own: Position, against: CardLike | Sequence[CardLike]) -> list[Position]:
    """The rivals' positions, from one card or from several in their order of play after `own`."""
    cards = [against] if isinstance(against, str | Mapping) else against
    whole_number("The number of rivals", len(cards), 0, MAX_PLAYERS - 1)
    rivals = []
    for number, card in enumerate(cards, start=1):
        try:
            rivals.append(_typed_position(card, own.rules))
        except InputError as error:
            raise InputError(f"Rival {number}: {error}") from None
    _check_turns(own, rivals)
    return rivals


def _suppose_roll(match: Match, dice: Any, rolls_left: int | None) -> None:
    """Put the typed dice on the table, without revealing the game's own next roll."""
    seat, held = match.seats[match.seat], match.held
    if seat.agent is not None:
        raise InputError(
            f"It is the turn of the agent {quoted(seat.name)}, which has not rolled. "
            "Go on with the game until it is yours."
        )
    if dice is None:
        kept = f"kept {dice_words(held)} and " if held else ""
        remedy = "Type the dice too." if match.rolls_own_dice else "Roll, or type dice to suppose."
        raise InputError(f"{quoted(seat.name)} {kept}has yet to roll. {remedy}")
    dice = parse_dice(dice, match.rules) if isinstance(dice, str) else dice
    if held and len(dice) + len(held) == match.rules.dice:
        dice = [*dice, *held]
    typed = Position(dice, rolls_left, rules=match.rules)
    match.show_dice(typed.dice, None if rolls_left is None else typed.rolls_left)


def _saved_match(path: Path, dice: Any, rolls_left: int | None) -> Match:
    """The game in `path`, with its own dice or the typed ones on the table."""
    match = load_match(path)
    if match.is_over:
        raise InputError(f"The game in {path} is over, so there is no move left to make.")
    if match.awaits_dice:
        _suppose_roll(match, dice, rolls_left)
    elif dice is not None or rolls_left is not None:
        raise InputError(
            f"The game has the dice {dice_words(match.position.dice)} on the table, "
            "so give neither dice nor the rolls left."
        )
    return match


def _position_lines(advice: dict[str, Any]) -> list[str]:
    lines = [f"{advice['player']} to move."] if advice["player"] else []
    lines.append(
        f"Dice {dice_words(advice['dice'])}; rolls left {advice['rolls_left']}; "
        f"score so far {advice['score']}; rules {rules_title(advice)}."
    )
    for number, rival in enumerate(advice["rivals"] if advice["goal"] == "win" else [], start=1):
        name, turns = rival["name"] or f"Rival {number}", counted(rival["turns_left"], "turn")
        lines.append(f"{name} has {counted(rival['score'], 'point')}, with {turns} to play.")
    return lines


def _is_last_turn(advice: dict[str, Any]) -> bool:
    return not any(rival["turns_left"] for rival in advice["rivals"])


def _chance_words(advice: dict[str, Any], chance: float) -> str:
    if advice["goal"] == "win":  # before the last turn, a 0 or a 1 may come from rounding
        return percent(chance, 1, exact=_is_last_turn(advice))
    if 0 < chance < 1e-4:  # as percentages, such small chances would all look the same
        odds = float(f"{1 / chance:.3g}")
        return f"1 in {odds:,.0f}" if odds < 1e12 else f"1 in {odds:.2e}"
    return percent(chance, 2, exact=chance == 0 or advice["verdict"] is not None)


def _goal_lines(advice: dict[str, Any]) -> list[str]:
    best, target = advice["options"][0], advice["target"]
    if advice["goal"] == "points":
        return [f"Expected final score: {advice['expected_score']:.1f}, with best play."]
    if advice["verdict"]:
        lines = [_VERDICTS[advice["verdict"]].format(target)]
    elif advice["goal"] == "target":
        chance = _chance_words(advice, best["chance"])
        lines = [f"Chance to reach {target}: {chance}, if every move is made for it."]
    elif advice["exact"]:
        line = f"Chance to win: {_chance_words(advice, best['chance'])}."
        if _is_last_turn(advice):
            lines = [f"{line} In a last turn, it is exact."]
        else:
            lines = [f"{line} It is exact, if you both play perfectly for the win."]
    else:
        lines = [
            f"Chance to win: {estimate_words(best['chance'])}.",
            "It is an estimate, which supposes that all play for points after this turn.",
        ]
    expected = advice["expected_score"]
    lines.append(f"Expected final score: {expected:.1f}, if later moves are made for points.")
    if best["regret"] > 0:
        usual = next(option for option in advice["options"] if option["regret"] == 0)
        lines.append(f"Best for points: {usual['move']} ({_chance_words(advice, usual['chance'])})")
    return lines


def advice_blocks(advice: dict[str, Any], every_move: bool) -> Blocks:
    """The result of `advise`, as the command prints it."""
    options = advice["options"] if every_move else advice["options"][:_MOVES_SHOWN]
    heads = ["Move", "Points to come", "Loses"]
    rows = [[one["move"], f"{one['value']:.2f}", f"{one['regret']:.2f}"] for one in options]
    if advice["goal"] != "points":
        heads.insert(1, "To win" if advice["goal"] == "win" else f"To reach {advice['target']}")
        for row, option in zip(rows, options, strict=True):
            row.insert(1, _chance_words(advice, option["chance"]))
    lines = [f"The best move {aim_words(advice['aims'])}."] if advice["aims"] else []
    lines += _goal_lines(advice)
    if hidden := len(advice["options"]) - len(options):
        lines.append(f"--all shows {counted(hidden, 'more move')}.")
    yield from _position_lines(advice)
    yield Table(heads, rows)
    yield from lines
