"""The game loop: prompting people, reading their entries and commands, and moving the agents."""

import re
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from string import ascii_lowercase

from yahtzee_agents.evaluation.replays import Played, move_made
from yahtzee_agents.play import hints, messages
from yahtzee_agents.play.entries import Entry, gives_whole_roll, read_entry, without_name
from yahtzee_agents.play.hints import MOST_LINES, hint
from yahtzee_agents.play.match import Match, save_game
from yahtzee_agents.play.screen import (
    Screen,
    View,
    cards,
    indented,
    joined,
    short_names,
    turn_words,
    wrapped,
)
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.reviews.games import Analysis
from yahtzee_agents.support.run_folder import shell_word
from yahtzee_env import InputError, Position, Rules, describe_move, keep_action
from yahtzee_env.game.names import box_words, dice_words, spelt_box
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.storage import real_path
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


def command_in(text: str, rules: Rules) -> str | None:
    """The command that `text` means. A box's name wins over any but the reserved words."""
    text = tidy(text)
    said = re.sub(r"^please |,? please$", "", text.rstrip(".!? "))
    if text.startswith("?") and not said:
        return "help"
    if said not in _RESERVED and spelt_box(text, rules):
        return None
    return next((name for name, ways in _COMMANDS.items() if re.fullmatch(ways, said)), None)


def supposed_move(text: str) -> str:
    """The move in an entry that is the command `what if`."""
    opening = rf"^(?:please )?{_WHAT_IF}(?: i\b)?(?: kept(?= ))?"
    said = re.sub(opening, lambda found: "keep" * found[0].endswith("kept"), tidy(text))
    return said.rstrip("?").strip()


NAME_WIDTH = 20
MOST_CHOICES = 5
_GOING_ON = ("r", "roll", "go", "goon", "enter", "continue", "again", "rollagain")
Choices = dict[str, Callable[[], None]]  # from the description of each choice to its action


class Conversation:
    def __init__(self, match: Match, agents: dict[int, Player], path: Path, pause: float) -> None:
        self._match, self._agents, self._path, self._pause = match, agents, path, pause
        self._file = real_path(path)  # the locked file, even if a link is changed later
        self._names = short_names([printable(s.name) for s in match.seats], NAME_WIDTH)
        self.screen = Screen()
        self._welcome: list[str] = []  # until a prompt has shown it
        self._choices: Choices = {}  # those of the question that was just asked
        self._may_roll = False
        self._hinted: tuple[list[Position], int] | None = None  # the last hint's table and seat
        self._spoke_of_rolling: Position | None = None  # where an entry last began with "roll"

    def run(self, is_resumed: bool) -> None:
        """Play to the end. Raises EOFError when someone quits."""
        match = self._match
        if not match.is_over:
            self._open(is_resumed)
        while not match.is_over or self._awaits_enter():
            if self._awaits_enter():
                self._take_enter()
            elif match.awaits_dice and match.rolls_own_dice:
                self._take_real_dice()
            elif match.awaits_dice:
                match.show_dice()
                self._may_roll = False
            elif match.seat in self._agents:
                self._let_agent_move()
            else:
                self._take_move()
            save_game(self._file, match.saved)
        self._show_result()

    def _show_result(self) -> None:
        match, screen = self._match, self.screen
        has_people = len(self._agents) < len(match.seats)
        analysis = Analysis(Played(match.moves, match.positions()), self._names, with_wins=False)
        for part in messages.review_parts(analysis):
            if has_people:
                screen.make_room(part)
            screen.say(*part)
        card = next(cards(self._view()))
        offer = f"To see every move in your browser: yahtzee review --open {shell_word(self._path)}"
        winner = ["", offer, analysis.result_words]
        if has_people:
            screen.make_room(["", *card, *winner])
        screen.draw(card)
        screen.say(*winner)

    def _open(self, is_resumed: bool) -> None:
        match = self._match
        self._welcome = messages.welcome_lines(match, self._names, self._path, is_resumed)
        if match.seat in self._agents and not self._awaits_enter():
            self.screen.say(*self._welcome)
            if is_resumed:
                self.screen.draw(next(cards(self._view())))
                time.sleep(self._pause)

    def _awaits_enter(self) -> bool:
        """Whether to wait for Enter, because the next roll would end the chance to undo a box."""
        match = self._match
        goes_on_anyway = self._may_roll or (match.saved.own_dice and not match.is_over)
        return match.awaits_dice and not goes_on_anyway and match.can_undo()

    def _view(self) -> View:
        return View(self._match.positions(), self._names, self._match.seat)

    @property
    def _position(self) -> Position:
        return self._match.positions()[self._match.seat]

    def _ask(self, prompt: str, guide: str, take: Callable[[str, str | None], None]) -> None:
        """Read one entry. `take` gets it, unless it answers a question or is a general command."""
        match = self._match
        news = [*self._welcome, *messages.news_lines(match, self._names)]
        typed = self.screen.ask(f"{prompt}> ", self._view(), news, guide).strip()
        choices, self._choices, self._welcome = list(self._choices.values()), {}, []
        try:
            command = command_in(typed, match.rules)
            answers = dict(zip(ascii_lowercase, choices, strict=False))
            if len(choices) == 1 and command == "yes":
                choices[0]()
            elif bare(typed) in answers:
                answers[bare(typed)]()
            elif choices and command in ("yes", "no"):
                self.screen.note("Nothing has changed. Type what you would like to do.")
            elif not self._obey(command, typed):
                names = [seat.name for seat in match.seats]
                take(without_name(typed, names, match.seat, match.rules), command)
        except UnreadableError:
            self.screen.note(f"I don't understand {quoted(typed)}. Type help for what you can say.")
        except InputError as error:
            self.screen.note(str(error))

    def _obey(self, command: str | None, typed: str) -> bool:
        match, screen = self._match, self.screen
        can_keep = not match.awaits_dice and self._position.rolls_left
        if command == "quit" or (command == "stop" and not can_keep):
            raise EOFError
        if command == "help":
            screen.page(messages.help_lines(match.rules, match.saved.own_dice))
        elif command == "boxes":
            screen.page(messages.boxes_lines(self._position))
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
        if (box := spelt_box(typed, match.rules)) and box not in self._position.card:
            screen.note(f"For the box of that name, type: score {box_words(box)}")
        return True

    def _advise(self, command: str, typed: str) -> None:
        match, screen = self._match, self.screen
        now = match.positions(), match.seat
        is_between_rolls = match.awaits_dice and self._position.rolls_left < match.rules.rolls - 1
        if command == "why" and self._hinted:
            heading, *reasons = hints.why(hints.choice_of(*self._hinted))
            screen.page(
                [heading, *(line for reason in reasons for line in ("", *indented(reason, 2)))]
            )
        elif command == "why":
            screen.note("There has been no hint to explain. Type hint first.")
        elif match.is_over:
            screen.note("The cards are full, so there is no move left to think about.")
        elif command == "chances" and not is_between_rolls:
            screen.page(hints.chances(self._position))
        elif match.awaits_dice:
            screen.note("Roll first, and then there is a move to think about.")
        elif command == "hint":
            screen.note(*hint(*now))
            self._hinted = now
        elif not (move := supposed_move(typed)):
            screen.note("Type a move after what if, just as you would to make it.")
        else:  # words that fit several moves price each
            actions = meanings(move, self._position, match.held).actions[:MOST_CHOICES]
            choice = hints.choice_of(*now)
            answers = [hints.what_if(choice, action) for action in actions]
            if len(wrapped(answers)) > MOST_LINES:
                screen.page(answers)
            else:
                screen.note(*answers)
        screen.redraw()  # the first answer may have printed the progress of a table

    def _choose(self, choices: Choices, needs_asking: bool, remark: str) -> None:
        """Carry out the only choice, or ask which one was meant."""
        if len(choices) == 1 and not needs_asking:
            return next(iter(choices.values()))()
        if len(choices) > MOST_CHOICES:
            raise InputError("That fits several boxes. Say which, by its name.")
        self._choices = choices
        if len(choices) == 1:
            return self.screen.note(
                f"{remark} Do you mean: {next(iter(choices))}? (yes/no)".strip()
            )
        lettered = [f"   {a}) {move}" for a, move in zip(ascii_lowercase, choices, strict=False)]
        question = f"{remark} Which do you mean? Type its letter."
        return self.screen.note(question.strip(), *joined(lettered, ""))

    def _take_enter(self) -> None:
        def take(typed: str, command: str | None) -> None:
            if typed and command not in ("yes", "done") and bare(typed) not in _GOING_ON:
                raise InputError("That box is scored. Press Enter first.")
            self._may_roll = True

        match = self._match
        what = "roll" if len(self._names) == 1 else f"roll for {self._names[match.seat]}"
        what = "see the result" if match.is_over else what
        self._ask(f"Press Enter to {what} (or type undo) ", "", take)

    def _take_real_dice(self) -> None:
        def take(typed: str, command: str | None) -> None:
            if not typed:
                return self.screen.redraw()
            return self._offer_entries(typed, self._enter)

        held, name = self._match.held, self._names[self._match.seat]
        question = f"kept {dice_words(held)}. New dice?" if held else "what did you roll?"
        guide = "" if held else messages.sheet_guide(self._match.rules)
        self._ask(f"{name}, turn {len(self._position.card) + 1}: {question} ", guide, take)

    def _offer_entries(self, typed: str, enter: Callable[[Entry], None]) -> None:
        match = self._match
        found = read_entry(typed, self._position, match.held if match.awaits_dice else ())
        choices: Choices = {one.words(match.rules): partial(enter, one) for one in found.choices}
        self._choose(choices, found.needs_asking, found.remark)

    def _enter(self, entry: Entry) -> None:
        match = self._match
        if entry.action is None:
            return match.show_dice(entry.dice, 0 if entry.is_final else None)
        if entry.dice:
            match.score_dice(entry.dice, entry.action)
        else:
            match.score_points(entry.points, entry.action)
        self.screen.note(*self._scoring_words())
        if not entry.dice and match.may_have_missed_bonus():
            self.screen.note("If that was a Yahtzee, undo and type its dice to get the bonus.")
        return None

    def _enter_in_place_of_a_keep(self, entry: Entry) -> None:
        """Take a whole roll typed where a keep was due. Dice that did not change count as kept."""
        position = self._position
        if entry.dice == position.dice and entry.action is not None:
            return self._make(entry.action)
        if not position.rolls_left:
            raise InputError(
                "You have no rolls left, so pick a box. To change the dice, type undo."
            )
        kept = sorted((Counter(position.dice) & Counter(entry.dice)).elements())
        kept = kept[1:] if len(kept) == len(position.dice) else kept  # one at least was rolled
        self._match.move(keep_action(position.dice, kept))
        return self._enter(entry)

    def _take_move(self) -> None:
        match, position = self._match, self._position

        def take(typed: str, command: str | None) -> None:
            if not typed:
                self.screen.redraw()
            elif command in ("done", "stop"):
                raise InputError(
                    "To end your turn, name a box for these dice. To leave, type quit. Or try help."
                )
            elif match.rolls_own_dice and gives_whole_roll(typed, match.rules):
                self._offer_entries(typed, self._enter_in_place_of_a_keep)
            else:
                self._offer_moves(typed, position)

        self._ask(self._names[match.seat], messages.move_guide(position), take)

    def _offer_moves(self, typed: str, position: Position) -> None:
        if says_roll(tidy(typed)):
            self._spoke_of_rolling = position
        after_roll = self._spoke_of_rolling == position
        found = meanings(typed, position, self._match.held, after_roll)
        describe = messages.both_ways if after_roll else describe_move
        moves: Choices = {describe(a, position): partial(self._make, a) for a in found.actions}
        self._choose(moves, found.needs_asking, found.remark)

    def _make(self, action: int, asked: int | None = None) -> None:
        match = self._match
        match.move(action, asked)
        if action >= match.games.book.n_keep_actions:
            self.screen.note(*self._scoring_words())
        elif not match.rolls_own_dice:
            match.show_dice()  # at once, so that a keep cannot be taken back
            if match.seat not in self._agents:
                self.screen.note(messages.rolling_words(match.held, self._position.dice))

    def _scoring_words(self) -> list[str]:
        move = self._match.moves[-1]
        return messages.scoring_words(
            self._names[move.seat], move, self._match.positions()[move.seat]
        )

    def _let_agent_move(self) -> None:
        match, position = self._match, self._position
        agent = self._agents[match.seat]
        agent.choose(match.games, match.seat)
        made = move_made(match.games, agent.asked.item())
        if position.rolls_left == match.games.book.rerolls:
            self.screen.say("", turn_words(self._names[match.seat], position))
        roll = f"rolls {dice_words(position.dice)} ({rolls_words(position.rolls_left)})"
        move = made.asked_words or describe_move(made.action, position)
        self.screen.say(*indented(f"{roll}: {move}", 2))
        self._make(made.action, made.asked)
        self.screen.say()
        save_game(self._file, match.saved)
        time.sleep(self._pause)
