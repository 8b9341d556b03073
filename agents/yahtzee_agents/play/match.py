"""A match: one game among people and agents, which is played, undone, saved and read again."""

import contextlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from yahtzee_agents.evaluation.replays import Move, move_made
from yahtzee_agents.players.protocol import NO_ACTION
from yahtzee_agents.support.schema import RulesField, Schema, Whole, check_format, validate
from yahtzee_env import InputError, Position
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine, presets
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.names import dice_words
from yahtzee_env.game.position import check_dice
from yahtzee_env.game.rulebook import kept_dice, rulebook_of
from yahtzee_env.game.settings import MAX_BOXES, MAX_DICE, MAX_POINTS, MAX_ROLLS, Dice
from yahtzee_env.support.documents import read_json, read_text, user_path
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.storage import write_atomically

FORMAT_VERSION = 3  # version 2 added a step's `points`, and 3 its `asked` and `is_counted`
DEFAULT_STEM = "yahtzee-game"
MAX_NAME = 40
MAX_GAME_SEED = 2**53  # larger numbers do not survive every JSON tool
_MAX_STEPS = MAX_PLAYERS * MAX_BOXES * MAX_ROLLS


class Seat(Schema):
    name: Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
    agent: str | None = None  # its spec; None for a person


class Step(Schema):
    """One roll, and the move made with it once there is one.

    A box that was entered without its dice has `points` in their place. If the action replaced an
    agent's illegal one, that is `asked`. Real dice are `is_counted` if the player said which roll
    they were.
    """

    dice: Annotated[list[Whole], Field(max_length=MAX_DICE)]
    rolls_left: Annotated[Whole, Field(ge=0)]
    action: Annotated[Whole, Field(ge=0, le=2**MAX_DICE + MAX_BOXES)] | None = None
    points: Annotated[Whole, Field(ge=0, le=MAX_POINTS)] | None = None
    asked: Annotated[Whole, Field(ge=NO_ACTION)] | None = None
    is_counted: bool | None = None


class SavedGame(Schema):
    format_version: Whole = FORMAT_VERSION
    rules: RulesField
    seed: Annotated[Whole, Field(ge=0, le=MAX_GAME_SEED)]
    own_dice: bool = False
    players: Annotated[list[Seat], Field(min_length=1, max_length=MAX_PLAYERS)]
    steps: Annotated[list[Step], Field(max_length=_MAX_STEPS)]


def save_game(path: Path, game: SavedGame) -> None:
    """Write the game as JSON, with a line for each step."""
    head = json.dumps(game.model_dump(mode="json", exclude={"steps"}), indent=2)
    steps = (step.model_dump(exclude_none=True) | {"action": step.action} for step in game.steps)
    lines = ",\n".join(f"    {json.dumps(step)}" for step in steps)
    write_atomically(path, f'{head[:-2]},\n  "steps": [\n{lines}\n  ]\n}}\n')


def read_game(path: Path) -> SavedGame:
    document = read_json(path)
    check_format(document, "saved game", FORMAT_VERSION)
    # Opening a saved game must not read another file.
    rules = document.content.get("rules")
    is_text = isinstance(rules, str) and rules.strip().lower() not in presets.NAMES
    if is_text and os.path.isfile(user_path(rules)):  # noqa: PTH113 - Path's fails on long text
        raise InputError(f"{path} must hold its rules, not name the file {quoted(rules)}.")
    return validate(SavedGame, document)


def looks_like_game(path: Path) -> bool:
    """Whether it is a saved game. A damaged one counts, so that it is reported, not skipped."""
    with contextlib.suppress(OSError, ValueError):
        if path.name.startswith(DEFAULT_STEM) and path.suffix == ".json":
            return path.is_file()
        text = read_text(path)
        return '"players"' in text and '"steps"' in text
    return False


def saved_games(folder: Path) -> Iterator[Path]:
    """The saved games in `folder`, newest first."""
    files = (f for f in folder.iterdir() if f.suffix.lower() == ".json" and f.is_file())
    by_age = sorted(files, key=lambda file: (file.stat().st_mtime_ns, file.name), reverse=True)
    return filter(looks_like_game, by_age)


def newest_game(folder: Path, remedy: str) -> Path:
    if file := next(saved_games(folder), None):
        return file
    raise InputError(f"There is no saved game in {folder.resolve()}. {remedy}")


def check_includes(dice: Sequence[int], held: Dice) -> None:
    if Counter(held) - Counter(dice):
        raise InputError(f"You kept {dice_words(held)}, so those must be among your dice.")


def rolls_by_points(position: Position, box: str, held: Dice) -> dict[int, Dice]:
    """Each score that `box` can get, with a roll that includes the `held` dice and pays it.

    The roll is a Yahtzee only if no other pays that score, so it earns no unintended bonus.
    """
    book = rulebook_of(position.rules)
    plain: dict[int, Dice] = {}
    alike = []
    for roll, points in zip(book.hands.rolls, book.points[:, book.names.index(box)], strict=True):
        if not Counter(held) - Counter(roll):
            if len(set(roll)) == 1:
                alike.append(roll)
            else:
                plain.setdefault(points, roll)
    offers = [(replace(position, dice=roll).offers(), roll) for roll in (*alike, *plain.values())]
    return {offer[box]: roll for offer, roll in offers if box in offer}


class Match:
    """Dice are shown, then a move is made with them, and so on until the cards are full.

    The engine rolls as soon as a move is made, but that roll stays hidden until `show_dice`.
    """

    def __init__(self, saved: SavedGame) -> None:
        self._start = saved
        self.rules, self.seats, self.own_dice = saved.rules, saved.players, saved.own_dice
        self._whole_turns: set[int] = set()  # the steps whose dice and box were one entry
        self._replay(saved.steps)

    @property
    def saved(self) -> SavedGame:
        now = {"format_version": FORMAT_VERSION, "players": self.seats, "steps": list(self._steps)}
        return self._start.model_copy(update=now)

    @property
    def is_over(self) -> bool:
        return bool(self.games.finished()[0])

    @property
    def seat(self) -> int:
        return int(self.games.holds_dice()[0].argmax())

    @property
    def awaits_dice(self) -> bool:
        return not self._steps or self._steps[-1].action is not None

    @property
    def rolls_own_dice(self) -> bool:
        """Whether the player to move has real dice. Agents never do."""
        return self.own_dice and self.seats[self.seat].agent is None

    @property
    def held(self) -> tuple[int, ...]:
        """The dice that the last move kept, if it was a keep."""
        if not self.moves or self.moves[-1].action >= self.games.book.n_keep_actions:
            return ()
        return kept_dice(self.moves[-1].position.dice, self.moves[-1].action)

    def positions(self) -> list[Position]:
        positions = self.games.positions()
        return [replace(one, dice=()) for one in positions] if self.awaits_dice else positions

    @property
    def position(self) -> Position:
        """That of the player to move."""
        return self.positions()[self.seat]

    def show_dice(
        self,
        dice: Sequence[int] | None = None,
        rolls_left: int | None = None,
        is_counted: bool | None = None,
    ) -> None:
        """Put the given real dice on the table, or by default reveal the engine's roll."""
        if self.is_over or not self.awaits_dice:
            raise InputError("No roll is due here.")
        rolled = self.games.positions()[self.seat]
        dice = list(rolled.dice if dice is None else check_dice(dice, self.rules))
        rolls_left = rolled.rolls_left if rolls_left is None else rolls_left
        check_includes(dice, self.held)
        if rolls_left > rolled.rolls_left:
            raise InputError(f"The rolls left here are at most {rolled.rolls_left}.")
        state = self.games.states[0, self.seat]
        state[engine.ROLL] = self.games.book.hands.roll_number(dice)
        state[engine.ROLLS_LEFT] = rolls_left
        self._steps.append(Step(dice=dice, rolls_left=rolls_left, is_counted=is_counted))

    def move(self, action: int, asked: int | None = None) -> None:
        """Make a legal move, which may replace the illegal one that an agent `asked` for."""
        made = Move(self.seat, self.games.positions()[self.seat], action, asked=asked)
        if asked is not None and (
            asked >= self.games.book.n_actions or made != move_made(self.games, asked)
        ):
            raise InputError(f"The action {action} does not replace an illegal action {asked}.")
        is_first_entry = made.position.rolls_left == self.games.book.rerolls
        if self.rolls_own_dice and is_first_entry and not self._steps[-1].is_counted:
            made = made._replace(may_be_last=action >= self.games.book.n_keep_actions)
        self.games.move([action], seat=made.seat)
        self.moves.append(made)
        self._steps[-1] = self._steps[-1].model_copy(update={"action": action, "asked": asked})

    def score_dice(self, dice: Dice, action: int) -> None:
        """A turn's last roll and its box, as one entry."""
        self.show_dice(dice, 0)
        self.move(action)
        self._whole_turns.add(len(self._steps) - 1)

    def score_points(self, points: int, action: int | None) -> None:
        """Score a box from its points alone, for real dice that were not typed in."""
        book = self.games.book
        is_box = action is not None and book.n_keep_actions <= action < book.n_actions
        if action is None or self.is_over or not (is_box and self.rolls_own_dice):
            raise InputError("Only a person with real dice gives points, and only for a box.")
        box = book.names[action - book.n_keep_actions]
        rolls = rolls_by_points(self.position, box, self.held)
        if points not in rolls:
            raise InputError(f"No roll puts {points} in {box} here.")
        self.score_dice(rolls[points], action)
        self.moves[-1] = self.moves[-1]._replace(has_dice=False)
        self._steps[-1] = Step(dice=[], rolls_left=0, action=action, points=points)

    def may_have_missed_bonus(self) -> bool:
        """Whether a Yahtzee would have paid the last box's points, and earned a bonus too."""
        move, book = self.moves[-1], self.games.book
        before, after = move.position, self.positions()[move.seat]
        box = book.names[move.action - book.n_keep_actions]
        had_one = book.yahtzee_box is not None and before.card.get(book.names[book.yahtzee_box])
        if not had_one or not before.yahtzee_bonuses == after.yahtzee_bonuses < book.bonus_limit:
            return False
        rolls = ((face,) * self.rules.dice for face in range(1, self.rules.faces + 1))
        return any(replace(before, dice=r).offers().get(box) == after.card[box] for r in rolls)

    def can_undo(self) -> bool:
        return self._without_last_entry() is not None

    def undo(self) -> None:
        steps = self._without_last_entry()
        if steps is None:
            raise InputError(
                "There is nothing to undo."
                if self.own_dice
                else "The dice are rolled, so that stands. Undo works for a box, until you roll."
            )
        self._whole_turns &= set(range(len(steps)))
        self._replay(steps)

    def _without_last_entry(self) -> list[Step] | None:
        """The steps after an undo, or None if there is nothing to undo.

        With real dice any entry can be undone, along with agents' later moves. Otherwise only a box
        can, until the next roll.
        """
        steps = self._steps
        seats = [*(move.seat for move in self.moves), self.seat][: len(steps)]
        by_people = [i for i, seat in enumerate(seats) if self.seats[seat].agent is None]
        if not by_people:
            return None
        last = by_people[-1]
        if not self.own_dice and not (last == len(steps) - 1 and self.awaits_dice):
            return None
        if steps[last].action is None or last in self._whole_turns:
            return steps[:last]
        return [*steps[:last], steps[last].model_copy(update={"action": None})]

    def _replay(self, steps: Sequence[Step]) -> None:
        # With real dice, people settle among themselves who starts, and name that one first.
        first_seat = 0 if self.own_dice else engine.BY_OPENING_ROLL
        self.games = Games(1, self.rules, len(self.seats), first_seat)
        self.games.seed(self._start.seed)
        self.games.restart()
        self._steps: list[Step] = []
        self.moves: list[Move] = []
        for number, step in enumerate(steps, start=1):
            try:
                if step.points is not None:
                    if step.dice:
                        raise InputError("It has both dice and points.")
                    self.score_points(step.points, step.action)
                    continue
                self.show_dice(step.dice, step.rolls_left, step.is_counted)
                if step.dice != sorted(step.dice):
                    raise InputError("Its dice must be in rising order.")
                if step.action is not None:
                    self.move(step.action, step.asked)
            except InputError as error:
                raise InputError(f"step {number} cannot have happened. {error}") from None


def load_match(path: Path) -> Match:
    """Read a saved game and replay it. Any error names its `path`."""
    saved = read_game(path)
    try:
        return Match(saved)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
