"""The conversation with the people at the table."""

import contextlib
import re
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from yahtzee_agents.play import holding, setup, words
from yahtzee_agents.play.match import Match
from yahtzee_agents.play.saved import read_game, save_game
from yahtzee_agents.play.seats import load_seated_agents
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.schema import validate
from yahtzee_env.game.dice import keep_action
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import RulesLike, title
from yahtzee_env.rendering.ascii import WIDTH, draw_cards, draw_table
from yahtzee_env.rendering.sheet import rolls_words
from yahtzee_env.support.documents import Document, user_path
from yahtzee_env.support.errors import InputError
from yahtzee_env.support.storage import real_path
from yahtzee_env.support.strings import plain, printable
from yahtzee_env.text.notation import (
    all_dice_words,
    describe_move,
    dice_words,
    parse_dice,
    parse_move,
)

_FINAL = "(final|last)"


class Terminal:
    def __init__(self, match: Match, agents: dict[int, Player], path: Path, pause: float) -> None:
        self._match, self._agents, self._path, self._pause = match, agents, path, pause
        self._file = real_path(path)  # the one that is held, wherever a link may lead later
        self._names = [printable(seat.name) for seat in match.seats]
        self._console = Console(soft_wrap=True)

    def run(self) -> None:
        """Play to the end. Raises EOFError when someone quits."""
        match = self._match
        if not match.is_over:
            self._welcome()
        while not (match.is_over and self._may_go_on("see the result")):
            if match.is_over or (match.awaits_dice and not self._take_dice()):
                pass  # something was undone
            elif match.seat in self._agents:
                self._let_agent_move()
            else:
                self._take_move()
            self._save()
        self._draw(draw_cards(match.positions(), self._names))
        self.say("", *words.verdict(match))

    def say(self, *lines: str) -> None:
        for line in "\n".join(lines).split("\n"):
            print(textwrap.fill(printable(line), WIDTH, break_on_hyphens=False), flush=True)

    def _save(self) -> None:
        save_game(self._file, self._match.saved)

    def _welcome(self) -> None:
        match = self._match
        self.say(f"Yahtzee! Rules: {title(match.rules)}. The game is saved in {self._path}.", "")
        self._help()
        if len(self._names) > 1 and not match.moves:
            why = "" if match.saved.own_dice else "Everyone rolls a die, and the highest starts. "
            self.say("", f"{why}{self._names[match.seat]} goes first.")

    def _help(self) -> None:
        self.say(*words.help_lines(self._match.rules, self._match.saved.own_dice))

    def _draw(self, drawing: str) -> None:
        text = Text(f"\n{drawing}")
        text.highlight_regex(r"\([1-9][0-9]*\)", "bold green")
        text.highlight_regex(r"\(0\)|(?m:^-+$)", "dim")
        text.highlight_regex(r"(?m)^TOTAL.*", "bold")
        self._console.print(text)

    def _show_table(self) -> None:
        self._draw(draw_table(self._match.positions(), self._names))

    def _ask(self, prompt: str) -> str | None:
        """What was typed, once it is not one of the commands. None after an undo."""
        while True:
            typed = plain(input(f"{prompt}> "))
            command = typed.rstrip(".!")
            if command in ("quit", "exit", "q", "stop"):
                raise EOFError
            if command in ("help", "?", "h"):
                self._help()
            elif command in ("boxes", "rules"):
                self.say(*words.boxes_lines(self._match.rules))
            elif command in ("card", "cards"):
                self._show_table()
            elif command == "hint":
                self._hint()
            elif command in ("undo", "u", "back", "oops"):
                try:
                    self._match.undo()
                except InputError as error:
                    self.say(str(error))
                else:
                    self.say("Taken back.")
                    return None
            else:
                return typed

    def _hint(self) -> None:
        match = self._match
        if match.awaits_dice:
            self.say("Roll first, and then there is a move to think about.")
            return
        self.say(*words.hint_lines(match.positions()[match.seat]))

    def _may_go_on(self, what: str) -> bool:
        """Wait while a box can still be taken back. False if it was."""
        while self._match.can_undo():
            typed = self._ask(f"Press Enter to {what} (or type undo) ")
            if typed is None:
                return False
            if typed in ("", "r", "roll", "ok", "go", "y", "yes"):
                break
            self.say("That box is scored. Press Enter first.")
        return True

    def _take_dice(self) -> bool:
        """Get the next dice onto the table. False if something was undone instead."""
        match = self._match
        if match.rolls_own_dice:
            return self._take_real_dice()
        goes_on = "roll" if len(self._names) == 1 else f"roll for {self._names[match.seat][:30]}"
        if not (match.saved.own_dice or self._may_go_on(goes_on)):
            return False
        match.show_dice()
        self._save()
        return True

    def _take_real_dice(self) -> bool:
        match, held = self._match, self._match.held
        turn = f"{self._names[match.seat]}, turn {len(match.positions()[match.seat].card) + 1}"
        question = f"kept {dice_words(held)}. New dice?" if held else "what did you roll?"
        while (typed := self._ask(f"{turn}: {question} ")) is not None:
            try:
                self._enter_dice(typed)
            except InputError as error:
                self.say(str(error))
            else:
                self._save()
                return True
        return False

    def _enter_dice(self, typed: str) -> None:
        (dice, is_final), held = self._read_dice(typed), self._match.held
        rules = self._match.rules
        if len(dice) + len(held) == rules.dice:
            dice += held
        if len(dice) != rules.dice:
            fewer = f", or the {rules.dice - len(held)} that you rolled" if held else ""
            example = dice_words(words.example_roll(rules))
            raise InputError(f"Type {all_dice_words(rules)}{fewer}, like: {example}")
        self._match.show_dice(dice, 0 if is_final else None)

    def _read_dice(self, typed: str) -> tuple[list[int], bool]:
        """Real dice, and whether they were said to be the turn's last roll."""
        dice, is_final = re.subn(f"^{_FINAL}", "", typed)
        return parse_dice(dice, self._match.rules), bool(is_final)

    def _is_whole_roll(self, typed: str) -> bool:
        rules = self._match.rules
        return bool(re.fullmatch(f"{_FINAL}?([ ,]*[1-{rules.faces}]){{{rules.dice}}}", typed))

    def _take_move(self) -> None:
        match = self._match
        self._show_table()
        position = match.positions()[match.seat]
        choices = "Keep some dice, or pick a box" if position.rolls_left else "Pick a box"
        self.say(f"{choices}. A number in ( ) is what a box pays now.")
        while (typed := self._ask(self._names[match.seat])) is not None:
            try:
                if not typed:
                    raise InputError(f"{choices}. Type hint if you are stuck, or help.")
                if match.rolls_own_dice and self._is_whole_roll(typed):
                    return self._roll_again_to(typed)
                return self._make(parse_move(typed, position))
            except InputError as error:
                self.say(str(error))
        return None

    def _roll_again_to(self, typed: str) -> None:
        """A roll of real dice typed in place of a keep: those that did not change count as kept."""
        position = self._match.positions()[self._match.seat]
        if not position.rolls_left:
            raise InputError(
                "You have no rolls left, so pick a box. To change the dice, type undo."
            )
        same = Counter(position.dice) & Counter(self._read_dice(typed)[0])
        kept = sorted(same.elements())
        kept = kept[1:] if len(kept) == len(position.dice) else kept  # one at least was rolled
        self._match.move(keep_action(position.dice, kept))
        self._enter_dice(typed)

    def _let_agent_move(self) -> None:
        match = self._match
        name, position = self._names[match.seat], match.positions()[match.seat]
        action = self._agents[match.seat].choose(match.games, match.seat).item()
        if position.rolls_left == rulebook_of(position.rules).rerolls:
            self.say("", f"{name}: turn {len(position.card) + 1} of {len(match.rules.boxes)}")
        move = describe_move(action, position)
        self.say(
            f"  rolls {dice_words(position.dice)} ({rolls_words(position.rolls_left)}): {move}"
        )
        self._make(action)
        time.sleep(self._pause)

    def _make(self, action: int) -> None:
        match, seat = self._match, self._match.seat
        match.move(action)
        if action >= match.games.book.n_keep_actions:
            self._save()
            self.say(
                *words.scoring_words(self._names[seat], match.moves[-1], match.positions()[seat])
            )
        elif not match.rolls_own_dice:
            match.show_dice()  # at once, so that a keep cannot be taken back


def play_game(
    players: Sequence[str] = (),
    rules: RulesLike | None = None,
    own_dice: bool = False,
    seed: int | None = None,
    save: str | Path | None = None,
    resume: str | Path | None = None,
    pause: float = 0.8,
) -> None:
    """Play at this terminal, as `yahtzee play` does."""
    arguments = {"players": players, "own_dice": own_dice, "save": save, "resume": resume}
    given = validate(setup.Arguments, Document("play", arguments | {"pause": pause}))
    players = given.players or []
    with contextlib.ExitStack() as stack:
        if given.resume is None:
            chosen = given.save and user_path(given.save)
            home = real_path(chosen).parent if chosen else Path.cwd()
            match = setup.new_match(players, rules, given.own_dice, seed, home)
            agents = load_seated_agents(match.saved, home)
            path = stack.enter_context(holding.new_file(chosen))
            save_game(path, match.saved)
        elif given.own_dice or any(setting is not None for setting in (rules, seed, save)):
            raise InputError("--resume goes on with the game's own rules, dice and file.")
        else:
            path = stack.enter_context(holding.saved_file(user_path(given.resume)))
            match = setup.resumed_match(path, players)
            agents = load_seated_agents(match.saved, real_path(path).parent)
            if match.seats != read_game(path).players:  # a run folder has a new place
                save_game(path, match.saved)
        _converse(match, agents, path, given.pause)


def _converse(match: Match, agents: dict[int, Player], path: Path, pause: float) -> None:
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - gives `input` its arrow keys, where there is one
    terminal = Terminal(match, agents, path, pause if sys.stdout.isatty() else 0)
    try:
        terminal.run()
    except (EOFError, KeyboardInterrupt):
        terminal.say("", "The game is saved. Go on with:")
        print(printable(f"  {setup.resume_command(path, match)}"))
