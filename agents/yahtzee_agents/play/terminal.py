"""`play_game`: the game in a terminal, which prompts people, obeys them and moves the agents."""

import contextlib
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from string import ascii_lowercase

from yahtzee_agents.evaluation.replays import Played, move_made
from yahtzee_agents.play import hints, messages
from yahtzee_agents.play.entries import Entry, gives_whole_roll, read_entry, without_name
from yahtzee_agents.play.game import OpenGame, game_to_resume, new_game, resumed_game
from yahtzee_agents.play.screen import Screen, View, cards, indented, short_names, wrapped
from yahtzee_agents.play.seats import named_players
from yahtzee_agents.reviews.games import Analysis
from yahtzee_agents.support.run_folder import shell_word
from yahtzee_env import InputError, Position, Rules, RulesLike, describe_move, keep_action
from yahtzee_env.game.names import box_words, dice_words, spelt_box
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.strings import bare, printable
from yahtzee_env.text.notation import meanings
from yahtzee_env.text.phrases import UnreadableError, says_roll, tidy
from yahtzee_env.text.rendering import rolls_words

_SHOW = "(?:(?:show|see|list)(?: me)? (?:the |my )?)?"
_WHAT_IF = "what[ -]?if"
_COMMANDS = {
    "quit": "quit|exit|q|(?:quit|stop|end|leave|save)(?: the)? (?:game|playing)|(?:good)?bye",
    "stop": "stop",
    "save": "save",
    "help": "help|h|help me|how|how (?:do (?:i|you)|to) play|what|huh|commands|instructions",
    "boxes": f"{_SHOW}(?:boxes|rules)",
    "card": f"{_SHOW}(?:(?:score ?)?cards?|scores?|sheet|dice)|who(?:'s| is) winning",
    "hint": "(?:(?:give me )?a )?(?:hint|tip)|advice|what (?:should|do) i do|what now|idk"
    "|i don'?t know",
    "why": "why(?: that| is that| so)?|explain(?: that| the hint)?",
    "what if": f"{_WHAT_IF}(?: .*)?",
    "chances": f"{_SHOW}(?:chances|odds)|what are (?:my|the) (?:chances|odds)",
    "undo": "undo|u|(?:go |take it )?back|w?h?oo+ps|undo that",
    "done": "(?:i'?m )?(?:done|finished)|stay|stick|stand|pass|enough|next|end (?:my )?turn"
    "|stop rolling|no more",
    "yes": "y|yes|yeah|yep|ok|okay|sure",
    "no": "n|no|nope|cancel|neither",
}
_RESERVED = ("quit", "help", "boxes", "card", "hint", "undo")
_INSTEAD_OF_ENTER = ("r", "roll", "go", "goon", "enter", "continue", "again", "rollagain")
_NAME_WIDTH = 20
_MOST_CHOICES = 5

_Choices = dict[str, Callable[[], None]]  # from the description of each choice to its action


def play_game(
    players: Sequence[str] = (),
    rules: RulesLike | None = None,
    own_dice: bool = False,
    seed: int | None = None,
    save: str | Path | None = None,
    resume: str | Path | None = None,
    pause: float = 0.8,
    trust_code: bool = False,
    overwrite: bool = False,
    browser: bool = False,
) -> None:
    """Play at this terminal or in a browser, as `yahtzee play` does. Every move is saved.

    This returns when the game ends, or when someone quits or presses Ctrl-C. With `browser`, it
    returns only at Ctrl-C.

    Args:
        players: People's names and agents' specs, in seat order. By default, one person.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default,
            `classic`, unless an agent learned a game with another card.
        own_dice: Whether the people roll real dice and type them in.
        seed: Chooses the dice. By default, a random one.
        save: The file to save the game in. By default, `yahtzee-game.json` in the current folder,
            with a number if that name is taken.
        resume: A saved game to continue, or a folder whose newest saved game is meant.
        pause: The seconds to wait after each move of an agent.
        trust_code: As in `load_agent`.
        overwrite: Whether `save` may replace a file that is there.
        browser: Whether to serve the game on this computer, print its address and open it. Without
            `players` or `resume`, the first screen asks who plays.

    Raises:
        InputError: If an argument is invalid, `save` is taken, or the saved game is damaged or is
            being played elsewhere. Also if `resume` is given with `rules`, `own_dice`, `seed` or
            `save`.
        OSError: If the game's file cannot be read or written.
    """
    if not 0 <= pause <= 3600:
        raise InputError(f"pause must be from 0 to 3,600 seconds, not {quoted(pause)}.")
    words = [players] if isinstance(players, str | os.PathLike) else players
    saved, players = game_to_resume(resume, named_players(list(map(str, words))))
    if saved is None:
        opening = new_game(players, rules, own_dice, seed, save, trust_code, overwrite)
    elif own_dice or any(setting is not None for setting in (rules, seed, save)):
        raise InputError("A saved game goes on with its own rules, dice and file.")
    else:
        opening = resumed_game(saved, players, trust_code)
    if browser:
        from yahtzee_agents.play.browser import Options, serve

        options = Options(rules, own_dice, seed, save, pause, trust_code, overwrite)
        serve(opening if saved or players else None, options)
        return
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - with it, `input` understands the arrow keys
    with opening as game:
        screen = Screen()
        try:
            _Terminal(game, screen, pause if sys.stdout.isatty() else 0).run(saved is not None)
        except (EOFError, KeyboardInterrupt):
            screen.say("", "The game is saved. Go on with:")
            print(printable(f"  {game.resume_command()}"))


def _command_in(text: str, rules: Rules) -> str | None:
    """The command that `text` means. A box's name wins over any but the reserved words."""
    text = tidy(text)
    said = re.sub(r"^please |,? please$", "", text.rstrip(".!? "))
    if text.startswith("?") and not said:
        return "help"
    if said not in _RESERVED and spelt_box(text, rules):
        return None
    return next((name for name, ways in _COMMANDS.items() if re.fullmatch(ways, said)), None)


def _supposed_move(text: str) -> str:
    """The move in an entry that is the command `what if`."""
    opening = rf"^(?:please )?{_WHAT_IF}(?: i\b)?(?: kept(?= ))?"
    said = re.sub(opening, lambda found: "keep" * found[0].endswith("kept"), tidy(text))
    return said.rstrip("?").strip()


class _Terminal:
    def __init__(self, game: OpenGame, screen: Screen, pause: float) -> None:
        self._game, self._match, self._screen, self._pause = game, game.match, screen, pause
        self._names = short_names([printable(seat.name) for seat in game.match.seats], _NAME_WIDTH)
        self._welcome: list[str] = []  # until a prompt has shown it
        self._choices: _Choices = {}  # the answers to the question that was just asked
        self._pressed_enter = False
        self._hinted: tuple[list[Position], int] | None = None  # the last hint's positions and seat
        self._spoke_of_rolling: Position | None = None  # where an entry last began with "roll"

    def run(self, is_resumed: bool) -> None:
        """Play to the end. Raises EOFError when someone quits."""
        match = self._match
        if not match.is_over:
            self._greet(is_resumed)
        while not match.is_over or self._awaits_enter():
            if self._awaits_enter():
                self._ask()
            elif match.awaits_dice and not match.rolls_own_dice:
                match.show_dice()
                self._pressed_enter = False
            elif match.seat in self._game.agents:
                self._let_agent_move()
            else:
                self._ask()
            self._game.save()
        self._show_result()

    def _greet(self, is_resumed: bool) -> None:
        self._welcome = messages.welcome_lines(self._game, self._names, is_resumed)
        if self._match.seat in self._game.agents and not self._awaits_enter():
            self._screen.say(*self._welcome)
            if is_resumed:
                self._screen.draw(next(cards(self._view())))
                time.sleep(self._pause)

    def _show_result(self) -> None:
        match, screen = self._match, self._screen
        has_people = len(self._game.agents) < len(match.seats)
        analysis = Analysis(Played(match.moves, match.positions()), self._names, with_wins=False)
        for part in messages.review_parts(analysis):
            if has_people:
                screen.make_room(part)
            screen.say(*part)
        card, file = next(cards(self._view())), shell_word(self._game.path)
        offer = f"To see every move in your browser: yahtzee review --open {file}"
        winner = ["", offer, analysis.result_words]
        if has_people:
            screen.make_room(["", *card, *winner])
        screen.draw(card)
        screen.say(*winner)

    def _awaits_enter(self) -> bool:
        """Whether to wait for Enter, because the next roll would end the chance to undo a box."""
        match = self._match
        goes_on_anyway = self._pressed_enter or (match.own_dice and not match.is_over)
        return match.awaits_dice and not goes_on_anyway and match.can_undo()

    def _view(self) -> View:
        return View(self._match.positions(), self._names, self._match.seat)

    def _ask(self) -> None:
        """Prompt the person whose turn it is, and act on what they type."""
        match, name, guide = self._match, self._names[self._match.seat], ""
        if self._awaits_enter():
            roll = "roll" if len(self._names) == 1 else f"roll for {name}"
            prompt = f"Press Enter to {'see the result' if match.is_over else roll} (or type undo) "
        elif not match.awaits_dice:
            prompt, guide = name, messages.move_guide(match.position)
        elif match.held:
            prompt = f"{name}, turn {self._view().turn}: kept {dice_words(match.held)}. New dice? "
        else:
            prompt = f"{name}, turn {self._view().turn}: what did you roll? "
            guide = messages.sheet_guide(match.rules)
        news, self._welcome = [*self._welcome, *messages.news_lines(match, self._names)], []
        typed = self._screen.ask(f"{prompt}> ", self._view(), news, guide).strip()
        try:
            self._respond(typed)
        except UnreadableError:
            self._screen.note(
                f"I don't understand {quoted(typed)}. Type help for what you can say."
            )
        except InputError as error:
            self._screen.note(str(error))

    def _respond(self, typed: str) -> None:
        """Take `typed` as the answer to a question, or else as a command, or else as play."""
        match = self._match
        answers = dict(zip(ascii_lowercase, self._choices.values(), strict=False))
        self._choices = {}
        command = _command_in(typed, match.rules)
        if len(answers) == 1 and command == "yes":
            answers["a"]()
        elif bare(typed) in answers:
            answers[bare(typed)]()
        elif answers and command in ("yes", "no"):
            self._screen.note("Nothing has changed. Type what you would like to do.")
        elif not self._obey(command, typed):
            names = [seat.name for seat in match.seats]
            self._play(without_name(typed, names, match.seat, match.rules), command)

    def _obey(self, command: str | None, typed: str) -> bool:
        """Carry out a command that works at every prompt. Returns False for anything else."""
        match, screen = self._match, self._screen
        can_keep = not match.awaits_dice and match.position.rolls_left
        if command == "quit" or (command == "stop" and not can_keep):
            raise EOFError
        if command == "help":
            screen.page(messages.help_lines(match.rules, match.own_dice))
        elif command == "boxes":
            screen.page(messages.boxes_lines(match.position))
        elif command == "card":
            screen.show_every_card(self._view())
        elif command == "save":
            screen.note("The game is saved after every move. To leave it, type quit.")
        elif command in ("hint", "why", "what if", "chances"):
            self._advise(command, typed)
        elif command == "undo":
            match.undo()
            screen.note("Taken back.")
        else:
            return False
        if (box := spelt_box(typed, match.rules)) and box not in match.position.card:
            screen.note(f"For the box of that name, type: score {box_words(box)}")
        return True

    def _advise(self, command: str, typed: str) -> None:
        match, screen = self._match, self._screen
        now = match.positions(), match.seat
        is_between_rolls = match.awaits_dice and match.position.rolls_left < match.rules.rolls - 1
        if command == "why" and self._hinted:
            screen.page(hints.why(hints.choice_of(*self._hinted)))
        elif command == "why":
            screen.note("There has been no hint to explain. Type hint first.")
        elif match.is_over:
            screen.note("The cards are full, so there is no move left to think about.")
        elif command == "chances" and not is_between_rolls:
            screen.page(hints.chances(match.position))
        elif match.awaits_dice:
            screen.note("Roll first, and then there is a move to think about.")
        elif command == "hint":
            screen.note(*hints.hint(*now))
            self._hinted = now
        elif not (move := _supposed_move(typed)):
            screen.note("Type a move after what if, just as you would to make it.")
        else:  # if the words fit several moves, give the cost of each
            actions = meanings(move, match.position, match.held).actions[:_MOST_CHOICES]
            choice = hints.choice_of(*now)
            answers = [hints.what_if(choice, action) for action in actions]
            if len(wrapped(answers)) > hints.MOST_LINES:
                screen.page(answers)
            else:
                screen.note(*answers)

    def _choose(self, choices: _Choices, needs_asking: bool, remark: str) -> None:
        """Carry out the only choice, or ask which one was meant."""
        if len(choices) > _MOST_CHOICES:
            raise InputError("That fits several boxes. Say which, by its name.")
        if len(choices) == 1 and not needs_asking:
            next(iter(choices.values()))()
        else:
            self._choices = choices
            self._screen.note(*messages.question_lines(list(choices), remark))

    def _play(self, typed: str, command: str | None) -> None:
        match = self._match
        if self._awaits_enter():
            if typed and command not in ("yes", "done") and bare(typed) not in _INSTEAD_OF_ENTER:
                raise InputError("That box is scored. Press Enter first.")
            self._pressed_enter = True
        elif not typed:
            return
        elif match.awaits_dice:
            self._offer_entries(typed, self._enter)
        elif command in ("done", "stop"):
            raise InputError(
                "To end your turn, name a box for these dice. To leave, type quit. Or try help."
            )
        elif match.rolls_own_dice and gives_whole_roll(typed, match.rules):
            self._offer_entries(typed, self._enter_in_place_of_a_keep)
        else:
            self._offer_moves(typed, match.position)

    def _offer_entries(self, typed: str, enter: Callable[[Entry], None]) -> None:
        match = self._match
        found = read_entry(typed, match.position, match.held if match.awaits_dice else ())
        choices: _Choices = {one.words(match.rules): partial(enter, one) for one in found.choices}
        self._choose(choices, found.needs_asking, found.remark)

    def _enter(self, entry: Entry) -> None:
        match = self._match
        if entry.action is None:
            match.show_dice(entry.dice, 0 if entry.is_final else None)
        elif entry.dice:
            match.score_dice(entry.dice, entry.action)
            self._screen.note(*messages.score_lines(match, self._names))
        else:
            match.score_points(entry.points, entry.action)
            self._screen.note(*messages.score_lines(match, self._names))
            if match.may_have_missed_bonus():
                self._screen.note("If that was a Yahtzee, undo and type its dice to get the bonus.")

    def _enter_in_place_of_a_keep(self, entry: Entry) -> None:
        """Take a whole roll typed where a keep was due. Dice that did not change count as kept."""
        position = self._match.position
        if entry.dice == position.dice and entry.action is not None:
            return self._make(entry.action)
        if not position.rolls_left:
            raise InputError(
                "You have no rolls left, so pick a box. To change the dice, type undo."
            )
        kept = sorted((Counter(position.dice) & Counter(entry.dice)).elements())
        kept = kept[1:] if len(kept) == len(position.dice) else kept  # at least one was rolled
        self._match.move(keep_action(position.dice, kept))
        return self._enter(entry)

    def _offer_moves(self, typed: str, position: Position) -> None:
        if says_roll(tidy(typed)):
            self._spoke_of_rolling = position
        after_roll = self._spoke_of_rolling == position
        found = meanings(typed, position, self._match.held, after_roll)
        describe = messages.keep_and_roll_words if after_roll else describe_move
        moves: _Choices = {describe(a, position): partial(self._make, a) for a in found.actions}
        self._choose(moves, found.needs_asking, found.remark)

    def _make(self, action: int, asked: int | None = None) -> None:
        match = self._match
        match.move(action, asked)
        if action >= match.games.book.n_keep_actions:
            self._screen.note(*messages.score_lines(match, self._names))
        elif not match.rolls_own_dice:
            match.show_dice()  # at once, so that a keep cannot be taken back
            if match.seat not in self._game.agents:
                self._screen.note(messages.rolling_words(match.held, match.position.dice))

    def _let_agent_move(self) -> None:
        match, position = self._match, self._match.position
        agent = self._game.agents[match.seat]
        agent.choose(match.games, match.seat)
        made = move_made(match.games, agent.asked.item())
        if position.rolls_left == match.games.book.rerolls:
            self._screen.say("", self._view().turn_words)
        roll = f"rolls {dice_words(position.dice)} ({rolls_words(position.rolls_left)})"
        move = made.asked_words or describe_move(made.action, position)
        self._screen.say(*indented(f"{roll}: {move}", 2))
        self._make(made.action, made.asked)
        self._screen.say()
        self._game.save()  # before the pause, in which Ctrl-C may come
        time.sleep(self._pause)
