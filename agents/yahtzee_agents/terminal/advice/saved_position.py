"""The position in a saved game. Its agents are never loaded, and the file is only read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.terminal.match import Match, replayed
from yahtzee_agents.terminal.saved import read_game
from yahtzee_env import InputError, Position
from yahtzee_env.game.names import dice_words
from yahtzee_env.game.position import check_dice
from yahtzee_env.support.errors import quoted
from yahtzee_env.text.notation import parse_dice


def _roll(match: Match, dice: Any, rolls_left: Any) -> None:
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
    if isinstance(dice, np.ndarray):
        dice = dice.tolist()
    if isinstance(dice, Sequence) and held and len(dice) + len(held) == match.rules.dice:
        dice = [*dice, *held]
    typed = Position(check_dice(dice, match.rules), rolls_left, rules=match.rules)
    match.show_dice(typed.dice, None if rolls_left is None else typed.rolls_left)


def saved_table(path: Path, dice: Any, rolls_left: Any) -> tuple[list[str], list[Position]]:
    """Each player's name and position, in order of play from the player to move."""
    match = replayed(read_game(path), path)
    if match.is_over:
        raise InputError(f"The game in {path} is over, so there is no move left to make.")
    seat = match.seat
    if match.awaits_dice:
        _roll(match, parse_dice(dice, match.rules) if isinstance(dice, str) else dice, rolls_left)
    elif dice is not None or rolls_left is not None:
        raise InputError(
            f"The game has the dice {dice_words(match.positions()[seat].dice)} on the table, "
            "so give neither dice nor the rolls left."
        )
    names, positions = [one.name for one in match.seats], match.positions()
    return names[seat:] + names[:seat], positions[seat:] + positions[:seat]
