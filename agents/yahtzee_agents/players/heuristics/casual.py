"""`casual`: a family player's rules of thumb for Yahtzee's card."""

import functools

import numpy as np

from yahtzee_agents.players.protocol import CannotPlayError
from yahtzee_env import Rules, keep_action
from yahtzee_env.game.engine import NO_DICE
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import has_default_card, title
from yahtzee_env.game.scoring import box_offers, has_box
from yahtzee_env.game.settings import Dice
from yahtzee_env.observation.decoding import mdp_states_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.support.arrays import Array, Bools, Floats

UPPER = ("ones", "twos", "threes", "fours", "fives", "sixes")
PAR_COUNT = 3
CHEAPEST_FIRST = (
    *("ones", "twos", "yahtzee", "four_of_a_kind", "threes", "large_straight", "full_house"),
    *("fours", "three_of_a_kind", "small_straight", "fives", "sixes", "chance"),
)
GOOD_SUM = 20


@functools.cache
def longest_run(dice: Dice) -> Dice:
    runs = [tuple(range(low, high + 1)) for low in dice for high in dice]
    return max((run for run in runs if set(run) <= set(dice)), key=lambda run: (len(run), run))


def commonest_face(dice: Dice, open_boxes: set[str]) -> int:
    """The face shown most, preferring one that still has a box to go in, and then a high one."""
    sums_open = bool(open_boxes & {"three_of_a_kind", "four_of_a_kind", "yahtzee"})

    def appeal(face: int) -> tuple[bool, int, bool, int]:
        own_box_open = UPPER[face - 1] in open_boxes
        return own_box_open or sums_open, dice.count(face), own_box_open, face

    return max(set(dice), key=appeal)


def box_to_stop_for(offers: dict[str, int], open_boxes: set[str]) -> str | None:
    """The box that these dice already complete, if more rolls cannot improve on it."""
    made = ["yahtzee", "large_straight", "full_house"]
    if "large_straight" not in open_boxes:
        made.append("small_straight")
    return next((box for box in made if offers.get(box)), None)


def dice_to_keep(dice: Dice, open_boxes: set[str]) -> Dice:
    if open_boxes == {"chance"}:
        return tuple(die for die in dice if die >= 4)
    run, face = longest_run(dice), commonest_face(dice, open_boxes)
    straights = open_boxes & {"small_straight", "large_straight"}
    if straights and (len(run) >= 4 or open_boxes - {"chance"} == straights):
        return run
    if straights and len(run) == 3 and (dice.count(face) < 2 or UPPER[face - 1] not in open_boxes):
        return run if dice.count(face) < 3 else (face,) * dice.count(face)
    pairs = tuple(die for die in sorted(set(dice)) if dice.count(die) >= 2)
    if "full_house" in open_boxes and len(pairs) == 2 and UPPER[face - 1] not in open_boxes:
        return tuple(sorted(pairs * 2))
    if open_boxes <= set(UPPER) and UPPER[face - 1] not in open_boxes:
        return ()
    return (face,) * dice.count(face)


def box_to_score(dice: Dice, offers: dict[str, int], bonus_won: bool) -> str:
    face = max(dice, key=dice.count)
    own_box = UPPER[face - 1]
    # Three of a face keep the upper bonus on course, so three 1s go in ones.
    if own_box in offers and dice.count(face) >= PAR_COUNT and not (bonus_won and face <= 3):
        return own_box
    for box in ("large_straight", "small_straight", "four_of_a_kind", "three_of_a_kind"):
        if offers.get(box):
            return box
    # A low pair does little harm to the upper bonus. A high pair does more, so it goes in chance.
    for low_face in (1, 2):
        if UPPER[low_face - 1] in offers and dice.count(low_face) >= 2:
            return UPPER[low_face - 1]
    if offers.get("chance", 0) >= GOOD_SUM:
        return "chance"
    for box in ("ones", "twos", "chance"):
        if box in offers:
            return box
    pair_boxes = [UPPER[die - 1] for die in dice if dice.count(die) >= 2]
    return next(box for box in (*pair_boxes, *CHEAPEST_FIRST) if box in offers)


@functools.lru_cache(maxsize=1 << 18)
def _decide(roll: int, may_roll: bool, filled: int, bonus_won: bool, rules: Rules) -> int:
    book = rulebook_of(rules)
    dice, offers = book.hands.rolls[roll], box_offers(book, roll, filled)
    open_boxes = {name for box, name in enumerate(book.names) if not has_box(filled, box)}
    box = box_to_stop_for(offers, open_boxes)
    if box is None and may_roll and len(kept := dice_to_keep(dice, open_boxes)) < len(dice):
        return keep_action(dice, kept)
    return book.n_keep_actions + book.names.index(box or box_to_score(dice, offers, bonus_won))


class CasualAgent:
    def __init__(self, rules: Rules) -> None:
        if not has_default_card(rules):
            raise CannotPlayError(
                f"casual cannot play {title(rules)}: its rules of thumb are for Yahtzee's card. "
                "Try greedy or expert."
            )
        self.rules = rules

    def act(self, observations: Floats, masks: Bools) -> Array:
        states, rules = mdp_states_of(observations, layout_of(self.rules)), self.rules
        actions = [
            _decide(roll, rolls_left > 0, filled, upper == rules.upper_target, rules)
            if roll != NO_DICE
            else 0
            for roll, rolls_left, filled, upper, _ in states.tolist()
        ]
        return np.array(actions, np.int64)
