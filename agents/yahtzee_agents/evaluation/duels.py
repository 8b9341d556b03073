"""Agents playing each other. Dice belong to seats, and each deal is played in every rotation."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.evaluation.batches import MAX_GAMES, OnProgress, deal_batches, feats_of
from yahtzee_agents.evaluation.control_variate import adjusted_wins, play_and_measure_luck
from yahtzee_agents.evaluation.statistics import (
    adjusted_rate_of,
    as_keys,
    mean_of,
    rate_of,
    ratio_of,
)
from yahtzee_agents.evaluation.win_estimators import estimator_for
from yahtzee_agents.evaluation.win_regret import WinRegrets
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.players.text.agent import reused_replies
from yahtzee_agents.support.csv_writing import AddRows, as_cell, box_columns
from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.rng import Purpose
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.errors import whole_number

# A duel reports how often a player wins who alone has one of these.
FEATS = ("yahtzee", "upper_bonus")


class Samples(NamedTuple):
    """[deal]: one agent's results."""

    wins: Array
    adjusted_wins: Array
    scores: Array
    regrets: Array


def agent_figures(player: Player, samples: Samples, adjust: bool, graded: bool) -> dict[str, Any]:
    adjusted = adjusted_rate_of(samples.wins, samples.adjusted_wins) if adjust else None
    return (
        {"name": player.name, "model_based": player.is_model_based}
        | as_keys(rate_of(samples.wins), "win_rate")
        | as_keys(adjusted, "adjusted_win_rate", "adjusted_ci95")
        | as_keys(mean_of(samples.scores), "mean", "mean_ci95")
        | as_keys(mean_of(samples.regrets) if graded else None, "win_regret", "win_regret_ci95")
        | {"illegal_move_rate": player.illegal_move_rate}
        | {"unreadable_reply_rate": player.unreadable_reply_rate}
        | {"reused_replies": reused_replies(player.agent)}
    )


class Duel:
    """What happened in each deal, averaged over its rotations."""

    def __init__(
        self,
        players: Sequence[Player],
        rules: Rules,
        deals: int,
        seed: int,
        adjust: bool,
        regret_turns: int,
    ) -> None:
        self.players, self.rules, self.seed = players, rules, seed
        self._adjust, self._regret_turns = adjust, regret_turns
        self.games = deals * len(players)
        by_player = np.zeros((5, len(players), deals), np.float32)
        self.wins, self.luck, self.scores, self.regrets, self.seat_wins = by_player
        # [feat, deal]: the share of players who have it, whether just one has, and that one's wins.
        self.have, self.alone, self.alone_wins = np.zeros((3, len(FEATS), deals), np.float32)

    def add(
        self, numbers: slice, games: Games, seated: Sequence[int], luck: Array, regrets: Array
    ) -> None:
        rotations, states = len(seated), games.states
        shares = games.win_shares() / rotations
        self.wins[seated, numbers] += shares.T
        self.luck[seated, numbers] += luck / rotations
        self.regrets[seated, numbers] += regrets / rotations
        self.scores[seated, numbers] += states[..., engine.SCORE].T / rotations
        self.seat_wins[:, numbers] += shares.T
        feats = np.stack([feats_of(states, games.book)[feat] for feat in FEATS])
        alone = feats.sum(axis=2) == 1
        self.have[:, numbers] += feats.mean(axis=2) / rotations
        self.alone[:, numbers] += alone / rotations
        self.alone_wins[:, numbers] += alone * (feats * shares).sum(axis=2)

    def rows(self, numbers: slice, games: Games, seated: Sequence[int]) -> Iterator[list[object]]:
        """The CSV rows of these finished games. A deal's rotations have consecutive numbers."""
        names = [as_cell(self.players[agent].name) for agent in seated]
        tables = zip(games.states.tolist(), games.win_shares().tolist(), strict=True)
        for deal, (states, shares) in enumerate(tables, numbers.start):
            game = deal * len(seated) + seated[0]
            for seat, (name, state, share) in enumerate(zip(names, states, shares, strict=True)):
                yield [game, deal, seat, name, state[engine.SCORE], share, *state[engine.CARD]]

    def samples(self) -> Iterator[Samples]:
        adjusted = adjusted_wins(self.wins, self.luck) if self._adjust else self.wins
        return map(Samples, self.wins, adjusted, self.scores, self.regrets)

    def _agents(self) -> Iterator[dict[str, Any]]:
        """Copies of one agent win equal shares, so their rates have no error."""
        are_copies = len({player.name for player in self.players}) == 1
        is_exact = are_copies and np.allclose(self.wins, self.wins.mean())
        for player, samples in zip(self.players, self.samples(), strict=True):
            figures = agent_figures(player, samples, self._adjust, self._regret_turns > 0)
            for rate, interval in ("win_rate", "ci95"), ("adjusted_win_rate", "adjusted_ci95"):
                if is_exact and figures[interval]:
                    figures[interval] = [figures[rate]] * 2
            yield figures

    def summary(self) -> dict[str, Any]:
        feats = zip(FEATS, self.have, self.alone, self.alone_wins, strict=True)
        return {
            "rules": str(self.rules),
            "games": self.games,
            "seed": self.seed,
            "regret_turns": self._regret_turns,
            "agents": list(self._agents()),
            "seats": [as_keys(rate_of(wins), "win_rate") for wins in self.seat_wins],
            "feats": {
                feat: as_keys(rate_of(have), "rate", "rate_ci95")
                | as_keys(ratio_of(alone_wins, alone), "lone_win_rate", "lone_win_ci95")
                for feat, have, alone, alone_wins in feats
            },
        }


def duel_columns(rules: Rules) -> list[str]:
    return ["game", "deal", "seat", "agent", "score", "win", *box_columns(rules.boxes)]


def count_deals(games: int, players: int) -> int:
    whole_number("The number of agents", players, 2, MAX_PLAYERS)
    return -(-whole_number("games", games, 1, MAX_GAMES) // players)


def play_duel(
    players: Sequence[Player],
    rules: Rules,
    games: int,
    seed: int,
    purpose: Purpose = Purpose.EVALUATION,
    on_progress: OnProgress | None = None,
    add_rows: AddRows | None = None,
    like_games: int = 0,
    adjust: bool = True,
    regret_turns: int = 0,
) -> Duel:
    """Play the duel. The win estimator is chosen as for `like_games` games, if that is more."""
    seats, deals = len(players), count_deals(games, len(players))
    duel = Duel(players, rules, deals, seed, adjust, regret_turns)
    estimator = estimator_for(rules, players, max(duel.games, like_games)) if adjust else None
    for rotation in range(seats):
        seated = [(seat + rotation) % seats for seat in range(seats)]
        for numbers, batch in deal_batches(deals, rules, seed, purpose, seats):
            regrets = WinRegrets(batch, regret_turns)
            luck = play_and_measure_luck(
                batch, [players[i] for i in seated], estimator, regrets.add
            )
            duel.add(numbers, batch, seated, luck, regrets.sums)
            if add_rows:
                add_rows(duel.rows(numbers, batch, seated))
            if on_progress:
                on_progress(batch.count)
    return duel
