"""Agents playing each other. Dice belong to seats, and each deal is played in every rotation."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.evaluation.control_variate import (
    adjusted_wins,
    estimator_for,
    play_and_measure_luck,
)
from yahtzee_agents.evaluation.evaluate import (
    MAX_AGENTS,
    MAX_GAMES,
    USUAL_GAMES,
    OnProgress,
    deal_batches,
    feats_of,
    for_part,
)
from yahtzee_agents.evaluation.statistics import (
    Estimate,
    adjusted_rate_of,
    as_keys,
    mean_of,
    rate_of,
    ratio_of,
)
from yahtzee_agents.evaluation.tables import ResultDict, duel_blocks
from yahtzee_agents.players.loading import Agents, list_agents, load_players
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.outputs import AddRows, Outputs, as_cell, box_columns
from yahtzee_agents.support.run_folder import KEPT_FOLDER
from yahtzee_env import InputError, Rules, RulesLike
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.rng import MAX_SEED, Purpose
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.settings import MAX_BOXES
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.endings import START, check_fits, estimate_entries, fits
from yahtzee_env.solver.points import regrets
from yahtzee_env.solver.table_solver import from_states, move_shares
from yahtzee_env.support.arrays import Array, Ints
from yahtzee_env.support.errors import whole_number

_LAST_TURNS = 2  # in Yahtzee, one more takes ten times as long
_QUICK_WORK = 4 * 10**8  # entries × the hands planned for each: a second or so
# A duel reports how often a player wins who alone has one of these.
_FEATS = ("yahtzee", "upper_bonus")


def duel(
    agents: Agents,
    games: int = USUAL_GAMES,
    seed: int = 0,
    rules: RulesLike | None = None,
    on_progress: OnProgress | None = None,
    illegal_action: str | None = None,
    csv: str | Path | None = None,
    adjust: bool = True,
    regret_turns: int | str | None = None,
    pairs: bool = False,
    trust_code: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Play agents against each other. Each deal of dice is played in every rotation of the seats.

    Args:
        agents: Two to eight agents, as a list or a dict from name to agent, of the kinds that
            `evaluate` takes. A league may have 64.
        games: The number of games, which is rounded up to a multiple of the number of agents.
        seed: Chooses the dice, and the moves of `random`.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default, those
            that the agents were made for, or `classic`.
        on_progress: Called after each batch, with the games played and the total.
        illegal_action: `"raise"` or `"fallback"`, as in `evaluate`.
        csv: A file in which to write a row for each game and seat.
        adjust: Whether to also estimate the win rates with a control variate for the luck of the
            dice. That narrows their intervals, but slows games between fast agents.
        regret_turns: With two players, how many of each one's last turns to grade for win regret:
            a number, 0 for none, or `"all"`. By default, all in a game that is solved in a moment,
            such as `tiny`, and otherwise two. Without `adjust`, the default is none.
        pairs: Play a league, in which every pair of the agents has a duel of `games` games.
        trust_code: As in `load_agent`.
        overwrite: As in `evaluate`.

    Returns:
        What `yahtzee duel --json` prints: `rules`, `games`, `seed`, `regret_turns`, `agents`,
        `seats` and `feats`. Among each agent's keys are its `name`, `win_rate`,
        `adjusted_win_rate`, `mean` score and `win_regret`, each figure with a 95% interval. Tied
        winners share a win. Win regret is the share of the win that the moves of the last
        `regret_turns` turns lost against the best moves, or None if that number is 0. `seats` has
        the win rate of each place in the order of play, and `feats` that of a player who alone has
        a Yahtzee or the upper bonus. A notebook shows the dict as tables.

        In a league, an agent's figures are means over its rivals. `pairs`, in place of `seats` and
        `feats`, has those of each `name` against each `rival`.

    Raises:
        InputError: If an argument is invalid, `csv` is taken or cannot be written, or the turns to
            grade are too large to solve. Also if an agent cannot be loaded, cannot play the game,
            fails, or makes an illegal move without fallback.
    """
    outputs = Outputs(overwrite)
    games = whole_number("games", games, 1, MAX_GAMES)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    named = list_agents(agents)
    if pairs:
        _check_league(len(named), games)
    else:
        whole_number("The number of agents", len(named), 2, MAX_PLAYERS)
    players, rules = load_players(named, rules, seed, illegal_action, trust_code)
    if regret_turns is None and not adjust:  # the caller wants speed
        regret_turns = 0
    turns = graded_turns(regret_turns, rules, 2 if pairs else len(players))

    columns = ["game", "deal", "seat", "agent", "score", "win", *box_columns(rules.boxes)]
    with outputs.csv_file(csv, columns, (player.name for player in players)) as add_rows:
        play = partial(
            play_duel,
            rules=rules,
            games=games,
            seed=seed,
            add_rows=add_rows,
            adjust=adjust,
            regret_turns=turns,
        )
        if pairs:
            result = _play_league(players, play, games, on_progress)
        else:
            result = play(players, on_progress=on_progress).summary()
    return ResultDict(result, duel_blocks)


def default_turns(rules: Rules) -> int:
    """The turns that are quick to grade. It ignores what is cached, so results are reproducible."""
    book = rulebook_of(rules)
    hands = rules.rolls * (len(book.hands.keeps) + len(book.hands.rolls))
    is_quick = estimate_entries(book, START)[0] * hands <= _QUICK_WORK and fits(book)
    return book.n_boxes if is_quick else min(_LAST_TURNS, book.n_boxes)


def graded_turns(asked: int | str | None, rules: Rules, players: int) -> int:
    """How many of each player's last turns to grade, for the argument `regret_turns`."""
    if asked is None:
        return default_turns(rules) if players == 2 else 0
    book = rulebook_of(rules)
    is_all = isinstance(asked, str) and asked.strip().lower() == "all"
    turns = whole_number("regret_turns, if not all,", MAX_BOXES if is_all else asked, 0, MAX_BOXES)
    if turns and players != 2:
        raise InputError(f"Win regret is known for two players, not {players}. Duel them in pairs.")
    if turns >= book.n_boxes > _LAST_TURNS:
        try:
            check_fits(book)
        except TooLargeError as error:
            raise TooLargeError(f"{error} Or grade only the last few turns.") from None
    return min(turns, book.n_boxes)


def count_deals(games: int, players: int) -> int:
    return -(-games // players)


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
    first_game: int = 0,
) -> "Duel":
    """Play the duel. The win estimator is chosen as for `like_games` games, if that is more.

    The rows of the CSV file number their games from `first_game`.
    """
    seats, deals = len(players), count_deals(games, len(players))
    duel = Duel(players, rules, deals, seed, adjust, regret_turns)
    estimator = estimator_for(rules, players, max(duel.games, like_games)) if adjust else None
    for rotation in range(seats):
        seated = [(seat + rotation) % seats for seat in range(seats)]
        for numbers, batch in deal_batches(deals, rules, seed, purpose, seats):
            regrets = _WinRegrets(batch, regret_turns)
            luck = play_and_measure_luck(
                batch, [players[i] for i in seated], estimator, regrets.add
            )
            duel.add(numbers, batch, seated, luck, regrets.sums)
            if add_rows:
                add_rows(duel.rows(numbers, batch, seated, first_game))
            if on_progress:
                on_progress(rotation * deals + numbers.stop, duel.games)
    return duel


class _WinRegrets:
    """Adds up the regrets of the moves that a batch of games makes in its last `turns` turns."""

    def __init__(self, games: Games, turns: int) -> None:
        self._games, self._first_turn = games, games.book.n_boxes - turns
        self.sums: Array = np.zeros((games.players, games.count))  # [seat, game]

    def add(self, seat: int, actions: Ints) -> None:
        """Grade the moves that `seat` is about to make."""
        games = self._games
        is_late = games.states[:, seat, engine.TURN] >= self._first_turn
        if len(some := np.flatnonzero(is_late & games.holds_dice()[:, seat])):
            shares = move_shares(games.rules, from_states(games.states[some]))
            self.sums[seat, some] += regrets(shares, actions[some])


class _Samples(NamedTuple):
    """[deal]: one agent's results."""

    wins: Array
    adjusted_wins: Array
    scores: Array
    regrets: Array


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
        self.have, self.alone, self.alone_wins = np.zeros((3, len(_FEATS), deals), np.float32)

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
        feats = np.stack([feats_of(states, games.book)[feat] for feat in _FEATS])
        alone = feats.sum(axis=2) == 1
        self.have[:, numbers] += feats.mean(axis=2) / rotations
        self.alone[:, numbers] += alone / rotations
        self.alone_wins[:, numbers] += alone * (feats * shares).sum(axis=2)

    def rows(
        self, numbers: slice, games: Games, seated: Sequence[int], first_game: int
    ) -> Iterator[list[object]]:
        """The CSV rows of these finished games. A deal's rotations have consecutive numbers."""
        names = [as_cell(self.players[agent].name) for agent in seated]
        tables = zip(games.states.tolist(), games.win_shares().tolist(), strict=True)
        for deal, (states, shares) in enumerate(tables, numbers.start):
            game = first_game + deal * len(seated) + seated[0]
            for seat, (name, state, share) in enumerate(zip(names, states, shares, strict=True)):
                yield [game, deal, seat, name, state[engine.SCORE], share, *state[engine.CARD]]

    def samples(self) -> Iterator[_Samples]:
        adjusted = adjusted_wins(self.wins, self.luck) if self._adjust else self.wins
        return map(_Samples, self.wins, adjusted, self.scores, self.regrets)

    @property
    def is_even(self) -> bool:
        """Whether copies of one agent won equal shares, so that their rates have no error."""
        are_copies = len({player.name for player in self.players}) == 1
        return are_copies and np.allclose(self.wins, self.wins.mean())

    def metrics(self, samples: _Samples, is_exact: bool = False) -> dict[str, Any]:
        def rate(estimate: Estimate) -> Estimate:
            value, ci95 = estimate
            return Estimate(value, (value, value)) if is_exact and ci95 else estimate

        wins, adjusted, scores, regrets = samples
        adjusted_rate = rate(adjusted_rate_of(wins, adjusted)) if self._adjust else None
        win_regret = mean_of(regrets) if self._regret_turns else None
        return (
            as_keys(rate(rate_of(wins)), "win_rate")
            | as_keys(adjusted_rate, "adjusted_win_rate", "adjusted_ci95")
            | as_keys(mean_of(scores), "mean", "mean_ci95")
            | as_keys(win_regret, "win_regret", "win_regret_ci95")
        )

    def settings(self) -> dict[str, Any]:
        return {
            "rules": str(self.rules),
            "games": self.games,
            "seed": self.seed,
            "regret_turns": self._regret_turns,
        }

    def summary(self) -> dict[str, Any]:
        feats = zip(_FEATS, self.have, self.alone, self.alone_wins, strict=True)
        return self.settings() | {
            "agents": [
                _agent_summary(player, self.metrics(samples, self.is_even))
                for player, samples in zip(self.players, self.samples(), strict=True)
            ],
            "seats": [as_keys(rate_of(wins), "win_rate") for wins in self.seat_wins],
            "feats": {
                feat: as_keys(rate_of(have), "rate", "rate_ci95")
                | as_keys(ratio_of(alone_wins, alone), "lone_win_rate", "lone_win_ci95")
                for feat, have, alone, alone_wins in feats
            },
        }


def _check_league(agents: int, games: int) -> None:
    if not 2 <= agents <= MAX_AGENTS:
        raise InputError(
            f"A league needs from 2 to {MAX_AGENTS} agents, not {agents}. For one of a run's "
            f"checkpoints, train with --set keep_checkpoints=N, and name RUN/{KEPT_FOLDER}."
        )
    if (total := agents * (agents - 1) * count_deals(games, 2)) > MAX_GAMES:
        raise InputError(f"games × pairs must be at most {MAX_GAMES:,}, not {total:,}.")


def _play_league(
    players: Sequence[Player], play: Callable[..., Duel], games: int, on_progress: OnProgress | None
) -> dict[str, Any]:
    """Call `play` for a duel of `games` games between each pair, and return the summary."""
    deals, pairs = count_deals(games, 2), list(combinations(range(len(players)), 2))
    # An agent's duels share their deals, so one sample is a deal's mean over all its rivals.
    means = np.zeros((len(players), len(_Samples._fields), deals), np.float32)
    results = {}
    for number, pair in enumerate(pairs):
        progress = for_part(on_progress, number, len(pairs))
        duel = play([players[i] for i in pair], on_progress=progress, first_game=2 * deals * number)
        for agent, rival, samples in zip(pair, pair[::-1], duel.samples(), strict=True):
            means[agent] += np.stack(samples) / (len(players) - 1)
            names = {"name": players[agent].name, "rival": players[rival].name}
            results[agent, rival] = names | duel.metrics(samples, duel.is_even)
    return duel.settings() | {
        "agents": [
            _agent_summary(player, duel.metrics(_Samples(*own)))
            for player, own in zip(players, means, strict=True)
        ],
        "pairs": [results[pair] for pair in sorted(results)],
    }


def _agent_summary(player: Player, metrics: dict[str, Any]) -> dict[str, Any]:
    about = {"name": player.name, "model_based": player.is_model_based}
    return about | metrics | player.move_metrics()
