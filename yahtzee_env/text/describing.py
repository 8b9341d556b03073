"""A game's rules in words. `YahtzeeText-v0`'s prompts have them, so they cannot change."""

from collections.abc import Iterable

from yahtzee_env.game.names import all_dice_words, box_words
from yahtzee_env.game.rulebook import YAHTZEE_BONUS, rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.game.settings import Box, Dice
from yahtzee_env.support.strings import counted, number_word

_JOKERS = {
    "free": "It may go in any open box.",
    "forced": "It must go in the upper box of its face, or else in a lower box, if one is open.",
}


def _needs(box: Box, rules: Rules) -> str:
    if box.alike:
        groups = " and ".join(f"{number_word(size)} alike" for size in box.alike)
        several = ", of different faces" + f", or {all_dice_words(rules)} alike" * box.same_face
        return groups + several * (len(box.alike) > 1)
    if box.run:
        return f"{number_word(box.run)} in a row"
    return f"the dice {' '.join(map(str, box.shows))}" if box.shows else "any dice"


def _pays(box: Box, rolls: Iterable[Dice]) -> str:
    if isinstance(box.pays, int):
        return counted(box.pays, "point")
    if box.pays == "matched" and box.face:
        return f"the {box.face}s, added up"
    if box.pays == "matched" and (box.alike or box.run or box.shows):
        has_choice = any(len(set(map(sum, box.matches(roll)))) > 1 for roll in rolls)
        return "the highest such dice, added up" if has_choice else "those dice, added up"
    return "all the dice, added up"


def describe_boxes(rules: Rules) -> list[tuple[str, str, str]]:
    """Each box's name, what it needs, and what it pays."""
    book = rulebook_of(rules)
    boxes = zip(book.names, book.boxes, strict=True)
    return [(name, _needs(box, rules), _pays(box, book.hands.rolls)) for name, box in boxes]


def describe_game(rules: Rules) -> list[str]:
    """A sentence on a turn, and then one for each further rule."""
    book = rulebook_of(rules)
    times = f"up to {number_word(rules.rolls)} times" if rules.rolls > 1 else "once"
    sentences = [
        f"In each turn a player rolls {counted(rules.dice, 'die', 'dice')} of {rules.faces} faces "
        f"{times}, and fills one box of the card's {book.n_boxes}."
    ]
    if rules.in_order:
        sentences.append("The boxes are filled in order.")
    if rules.upper_bonus:
        sentences.append(
            f"The upper boxes, which are those for a face, earn a bonus of {rules.upper_bonus} "
            f"if they total {rules.upper_target} or more."
        )
    if book.yahtzee_box is not None:
        name = box_words(book.names[book.yahtzee_box])
        roll = "a Yahtzee" if name == "yahtzee" else "all dice alike"
        if book.bonus_limit:
            limit = f", at most {counted(book.bonus_limit, 'time')}"
            sentences.append(
                f"Once the {name} box holds points, {roll} earns {YAHTZEE_BONUS} more"
                f"{limit if book.bonus_limit < book.most_bonuses else ''}."
            )
        if rules.joker != "none":
            where = "" if rules.in_order else f"{_JOKERS[rules.joker]} "
            sentences.append(
                f"Once the {name} box is filled, {roll} is a joker. {where}"
                "If no upper box of its face is open, any box that pays a number pays in full."
            )
    return sentences


def bonus_headings(rules: Rules) -> dict[str, str]:
    """The bonuses and Yahtzees that reports count in this game, and a heading for each."""
    book = rulebook_of(rules)
    headings = {
        "upper_bonus": "Upper bonus" if rules.upper_bonus else "",
        "yahtzee": "Yahtzee" if book.yahtzee_box is not None else "",
        "yahtzee_bonus": "Yahtzee bonus" if book.bonus_limit else "",
    }
    return {key: heading for key, heading in headings.items() if heading}
