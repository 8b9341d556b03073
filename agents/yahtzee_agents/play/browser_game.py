"""A game in the browser: what each button does to the match, and what the coach says."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from yahtzee_agents.evaluation.replays import Move, Played, move_made
from yahtzee_agents.play import hints, messages
from yahtzee_agents.play.game import OpenGame
from yahtzee_agents.play.match import rolls_by_points
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.reviews.choices import Choice, amount, percent
from yahtzee_agents.reviews.games import Analysis, GradedMove, opinions_of, same_moves
from yahtzee_agents.reviews.pages import Verdict, review_page, verdict_of
from yahtzee_env import InputError, keep_action
from yahtzee_env.support.strings import printable

_NOT_NOW = "That cannot be done now."


@dataclass
class Settings:
    """What the page sets. It lasts from one game to the next."""

    pace: float  # the seconds between agents' moves
    coach: str = "hint"  # or "off", or "grade"
    adviser: Player | None = None  # the learned agent that says what it would do


class Decision(NamedTuple):
    name: str  # the agent's
    move: Move
    sureness: str


class Hint(NamedTuple):
    choice: Choice
    advice: Decision | None


class Grade(NamedTuple):
    graded: GradedMove
    verdict: Verdict
    advice: Decision | None
    win_words: str  # if it gave up points for a better chance to win


class BrowserGame:
    """An open game, with all that the page shows besides the match."""

    def __init__(self, game: OpenGame, settings: Settings) -> None:
        self.game, self.match, self.settings = game, game.match, settings
        self.names = [printable(seat.name) for seat in game.match.seats]
        self.version = 0  # counts the changes to the match
        self.is_paused = False
        self.hint: Hint | None = None
        self.grade: Grade | None = None  # that of the last move that a person made
        self.result: Analysis | None = None
        self.sureness: dict[int, str] = {}  # by the index of an agent's move
        self._kept_places = [0] * game.match.rules.dice  # at the last keep, with 0 if rolled
        self._review = ""

    @property
    def is_agents_turn(self) -> bool:
        return not self.match.is_over and self.match.seat in self.game.agents

    @property
    def waits_for_undo(self) -> bool:
        """Whether the next roll would end a person's chance to take back a box."""
        return not self.match.own_dice and self.match.can_undo()

    @property
    def delay(self) -> float | None:
        """The seconds after which the page asks for a `step`, or None if it waits for a person."""
        if self.match.is_over:  # the last move is answered before the whole game is analysed
            return None if self.result or self.is_paused else 0
        goes_on = self.is_agents_turn and not (self.is_paused or self.waits_for_undo)
        return self.settings.pace if goes_on else None

    @property
    def dice(self) -> list[tuple[int, bool]]:
        """Each die's face, or 0 before its roll, and whether it was kept. Kept dice stay put."""
        held, places = self.match.held, self._kept_places
        if tuple(sorted(filter(None, places))) != held:
            places = [*held, *[0] * (len(places) - len(held))]
        rolled = (Counter(self.match.position.dice) - Counter(held)).elements()
        return [(face or next(rolled, 0), bool(face)) for face in places]

    @property
    def score_words(self) -> str:
        """What the last move paid, if it was a box."""
        match = self.match
        if not match.moves or match.moves[-1].action < match.games.book.n_keep_actions:
            return ""
        name = self.names[match.moves[-1].seat]
        words = " ".join(messages.score_lines(match, self.names))
        words = words.replace(name, f"\N{FSI}{name}\N{PDI}", 1)  # it may read from right to left
        if not match.moves[-1].has_dice and match.may_have_missed_bonus():
            words += " If that was a Yahtzee, undo and tap in its dice to get the bonus."
        return words

    def possible_points(self, box: int) -> list[int]:
        """What can be entered in a box without its dice."""
        match, names = self.match, self.match.games.book.names
        if match.is_over or not (match.rolls_own_dice and match.awaits_dice and box < len(names)):
            raise InputError(_NOT_NOW)
        if not (rolls := rolls_by_points(match.position, names[box], match.held)):
            raise InputError("The rules do not allow that box now.")
        return sorted(rolls)

    def obey(self, command: str, number: int, points: int, dice: Sequence[int]) -> None:
        """Do what a button says. `dice` are the places of those to keep, or the faces tapped in."""
        match = self.match
        is_person = not (match.is_over or self.is_agents_turn)
        has_dice = is_person and not match.awaits_dice
        needs_own_dice = is_person and match.awaits_dice and match.own_dice
        box = match.games.book.n_keep_actions + number
        if command == "step" and self.delay is None:
            return  # another tab has paused the game
        if command == "hint" and has_dice and self.settings.coach != "off":
            self.hint = Hint(hints.choice_of(match.positions(), match.seat), self._advice())
        elif command in ("step", "next") and not is_person:
            self.is_paused, was_paused = True, self.is_paused  # so a failure is not repeated
            self._step()
            self.is_paused = was_paused and not match.is_over
        elif command == "undo":
            match.undo()
            self.grade, self.result, self._review = None, None, ""
            self._save()
        elif command == "roll" and is_person and match.awaits_dice and not match.own_dice:
            match.show_dice()
            self._save()
        elif command == "keep" and has_dice:
            places = [face * (place in dice) for place, (face, _) in enumerate(self.dice)]
            if all(places):
                raise InputError("Every die is kept. Pick a box, or tap a die to let it go.")
            self._kept_places = places
            self._move(keep_action(match.position.dice, filter(None, places)))
        elif command == "box" and has_dice:
            self._move(box)
        elif command in ("dice", "last-dice") and needs_own_dice:
            match.show_dice([*match.held, *dice], 0 if command == "last-dice" else None, True)
            self._save()
        elif command == "points" and needs_own_dice:
            match.score_points(points, box)
            self.grade = None
            self._save()
        else:
            raise InputError(_NOT_NOW)

    def review(self) -> str:
        if not self._review:
            played = Played(self.match.moves, self.match.positions())
            analysis = Analysis(played, self.names, self.game.agents)
            about = f"From {self.game.path.name}."
            self._review = review_page(analysis, analysis.summary(), about, ("./", "The game"))
        return self._review

    def _save(self) -> None:
        self.version, self.hint = self.version + 1, None
        self.is_paused &= not self.match.is_over
        self.game.save()

    def _analysis(self, moves: Sequence[Move]) -> Analysis:
        return Analysis(Played(moves, self.match.positions()), self.names, with_wins=False)

    def _step(self) -> None:
        match = self.match
        if match.is_over:
            self.result = self._analysis(match.moves)
            return
        if match.awaits_dice:
            match.show_dice()
        _, move, self.sureness[len(match.moves)] = self._decision(self.game.agents[match.seat])
        match.move(move.action, move.asked)
        self._save()

    def _move(self, action: int) -> None:
        match, is_graded = self.match, self.settings.coach == "grade"
        advice = self._advice() if is_graded else None
        table, seat = match.positions(), match.seat
        match.move(action)
        if action < match.games.book.n_keep_actions and not match.own_dice:
            match.show_dice()  # at once, so that a keep cannot be taken back
        self.grade = None
        self._save()  # before the grade, which may have to wait for a table
        if is_graded:
            analysis = self._analysis(match.moves[-1:])
            [graded] = analysis.moves
            if advice and advice.move.position != graded.move.position:
                advice = None  # real dice were graded as a last roll, so its keep has no cost
            verdict, win_words = verdict_of(graded, analysis.unit), ""
            if graded.is_mistake and len(table) > 1:
                choice = hints.choice_of(table, seat)
                if win_words := choice.win_words(choice.option(action)):
                    verdict = Verdict("plain", "A move for the win", "✓")
            self.grade = Grade(graded, verdict, advice, win_words)

    def _advice(self) -> Decision | None:
        return self._decision(self.settings.adviser) if self.settings.adviser else None

    def _decision(self, player: Player) -> Decision:
        """What an agent does with the dice that are showing, and how sure of it a learner is."""
        match, games = self.match, self.match.games
        player.choose(games, match.seat)
        move, words = move_made(games, player.asked.item()), ""
        if move.asked is not None or not getattr(player.agent, "opinion", None):
            return Decision(player.name, move, words)
        [opinion] = opinions_of(player, [match.positions()], match.seat, None)
        same = same_moves(move.position, move.action)
        others = (games.observe(match.seat)[1][0] > 0) & ~same
        if "probabilities" in opinion:
            words = f"{percent(opinion['probabilities'][same].sum(), exact=False)} sure"
        elif "win_chances" in opinion:
            words = f"expects to win {percent(opinion['win_chances'][move.action], exact=False)}"
        elif "move_values" in opinion and others.any():
            lead = opinion["move_values"][move.action] - opinion["move_values"][others].max()
            words = f"{amount(max(lead, 0))} points above its next choice"
        return Decision(player.name, move, words)
