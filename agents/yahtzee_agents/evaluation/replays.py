"""One numbered game of an evaluation or a duel, played again and written down move by move."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from yahtzee_agents.evaluation.duels import count_deals
from yahtzee_agents.evaluation.evaluate import OnProgress, deal_batches
from yahtzee_agents.players.protocol import NO_ACTION, Player, fallbacks
from yahtzee_env import Position, Rules, describe_move
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rng import Purpose
from yahtzee_env.solver.points import regrets
from yahtzee_env.solver.solver import state_values
from yahtzee_env.support.arrays import Array

_WAITED = NO_ACTION - 1  # the action of a game that had no move to make at that step


class Move(NamedTuple):
    seat: int
    position: Position
    action: int
    has_dice: bool = True  # if not, the position has substitute dice that give the same points
    asked: int | None = None  # the agent's own choice, if that was illegal and `action` replaced it
    may_be_last: bool = False  # real dice, entered as a first roll, that may be the turn's last

    @property
    def asked_words(self) -> str | None:
        """A sentence on the illegal move that this one replaced, if any."""
        if self.asked is None:
            return None
        cause = "The reply named no legal move"
        if self.asked != NO_ACTION:
            asked = describe_move(self.asked, self.position)
            cause = f'The agent asked for the illegal move "{asked}"'
        return f'{cause}, so "{describe_move(self.action, self.position)}" was played instead.'


def move_made(games: Games, asked: int) -> Move:
    """What is played in a batch of one game, when the agent to move asks for this action."""
    seat = int(games.holds_dice()[0].argmax())
    position, (mask,) = games.positions()[seat], games.observe(seat)[1]
    if 0 <= asked < len(mask) and mask[asked]:
        return Move(seat, position, asked)
    return Move(seat, position, int(fallbacks(games, mask)), asked=asked)


class Played(NamedTuple):
    """A game's moves so far, and each seat's card after them."""

    moves: Sequence[Move]
    cards: Sequence[Position]
    start: Position | None = None
    target: int | None = None


class Series(NamedTuple):
    """The numbered games that `evaluate` plays, or with several seats those of `duel`."""

    rules: Rules
    seed: int
    seats: int = 1
    start: Position | None = None
    target: int | None = None

    def seating(self, game: int) -> list[int]:
        """The agent in each seat."""
        return [(seat + game) % self.seats for seat in range(self.seats)]

    def replay(self, game: int, actions: Sequence[int]) -> Played:
        """The game in which the agents ask for these actions, which may be illegal."""
        games = self._deal(game)
        moves = []
        for action in actions:
            if action != _WAITED and not games.finished()[0]:
                moves.append(move := move_made(games, action))
                games.move([move.action], seat=move.seat)
        return Played(moves, games.positions(), self.start, self.target)

    def play_alone(self, players: Sequence[Player], game: int) -> Played:
        """Play only this game. An agent that moves at random may play it differently in a batch."""
        games = self._deal(game)
        actions, _ = _play_out(games, [players[agent] for agent in self.seating(game)])
        return self.replay(game, actions[:, 0].tolist())

    def play_among(
        self, players: Sequence[Player], game: int, count: int, on_progress: OnProgress | None
    ) -> Played:
        """Play a series of `count` games in its own order, as far as this game."""
        batches = self._play(players, count, on_progress)
        numbers, actions, _ = next(batch for batch in batches if game in batch[0])
        return self.replay(game, actions[:, numbers.index(game)].tolist())

    def play_worst(
        self, players: Sequence[Player], count: int, on_progress: OnProgress | None, is_graded: bool
    ) -> tuple[int, Played]:
        """The game with the first agent's highest regret or, ungraded, with its lowest score."""
        _, game, actions = min(
            (-losses.max(), numbers[losses.argmax()], actions[:, losses.argmax()].tolist())
            for numbers, actions, losses in self._play(players, count, on_progress, is_graded)
        )
        return game, self.replay(game, actions)

    def _deal(self, game: int) -> Games:
        deal = game // self.seats
        return next(self._batches(deal + 1, skip=deal))[1]

    def _batches(self, deals: int, skip: int = 0) -> Iterator[tuple[slice, Games]]:
        dice = self.rules, self.seed, Purpose.EVALUATION, self.seats
        return deal_batches(deals, *dice, self.start, self.target, skip=skip)

    def _play(
        self,
        players: Sequence[Player],
        count: int,
        on_progress: OnProgress | None,
        grade: bool = False,
    ) -> Iterator[tuple[range, Array, Array]]:
        """For each batch: its games' numbers, actions[step, game], and the first agent's losses."""
        seats, total = self.seats, count_deals(count, self.seats)
        for rotation in range(seats):
            seating = self.seating(rotation)
            own = seating.index(0)
            seated = [players[agent] for agent in seating]
            for deals, games in self._batches(total):
                actions, lost = _play_out(games, seated, own if grade else None)
                if on_progress:
                    on_progress(rotation * total + deals.stop, seats * total)
                numbers = range(deals.start * seats + rotation, deals.stop * seats, seats)
                yield numbers, actions, lost if grade else -games.states[:, own, engine.SCORE]


def _play_out(
    games: Games, seated: Sequence[Player], graded_seat: int | None = None
) -> tuple[Array, Array]:
    """Returns the actions asked for, as [step, game] with _WAITED, and that seat's regrets."""
    steps, lost = [], np.zeros(games.count, np.float32)
    while not games.finished().all():
        for seat, player in enumerate(seated):
            while (moving := games.holds_dice()[:, seat]).any():
                actions = player.choose(games, seat)
                if seat == graded_seat:
                    values = state_values(games.rules, games.states[moving, seat], games.target)
                    lost[moving] += regrets(values, actions[moving])
                steps.append(np.where(moving, player.asked, _WAITED).astype(np.int8))
                games.move(actions, seat=seat)
    return np.array(steps), lost
