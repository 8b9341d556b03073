"""Agents playing each other. Dice belong to seats, and each deal is played in every rotation."""

from collections.abc import Iterable, Iterator, Sequence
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
    OnTotals,
    counter,
    deal_batches,
    feats_of,
    files_of,
    listed_agents,
)
from yahtzee_agents.evaluation.statistics import (
    adjusted_rate_of,
    as_keys,
    mean_of,
    rate_of,
    ratio_of,
)
from yahtzee_agents.evaluation.tables import (
    ResultDict,
    duel_blocks,
)
from yahtzee_agents.players.language import reused_replies
from yahtzee_agents.players.loading import (
    Agents,
    load_players,
    shared_rules,
)
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.outputs import AddRows, Outputs, as_cell, box_columns, csv_file
from yahtzee_agents.support.run_folder import (
    KEPT_FOLDER,
)
from yahtzee_env import InputError, Rules, RulesLike, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.rng import MAX_SEED, Purpose
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.settings import MAX_BOXES
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.endings import START, check_fits, estimate_entries
from yahtzee_env.solver.points import regrets
from yahtzee_env.solver.table_solver import from_states, is_solved, move_shares
from yahtzee_env.support.arrays import Array, Ints
from yahtzee_env.support.errors import check_type, whole_number

LAST_TURNS = 2  # in Yahtzee, one more takes ten times as long
_QUICK_WORK = 4 * 10**8  # entries × the hands planned for each: a second or so


def default_turns(rules: Rules) -> int:
    """The turns that are quick to grade. It ignores what is cached, so results are reproducible."""
    book = rulebook_of(rules)
    hands = rules.rolls * (len(book.hands.keeps) + len(book.hands.rolls))
    is_quick = estimate_entries(book, START)[0] * hands <= _QUICK_WORK and is_solved(rules)
    return book.n_boxes if is_quick else min(LAST_TURNS, book.n_boxes)


def graded_turns(asked: int | str | None, rules: Rules, players: int) -> int:
    """How many of each player's last turns to grade, for the argument `regret_turns`."""
    if asked is None:
        return default_turns(rules) if players == 2 else 0
    book = rulebook_of(rules)
    is_all = isinstance(asked, str) and asked.strip().lower() == "all"
    turns = whole_number("regret_turns, if not all,", MAX_BOXES if is_all else asked, 0, MAX_BOXES)
    if turns and players != 2:
        raise InputError(f"Win regret is known for two players, not {players}. Duel them in pairs.")
    if turns >= book.n_boxes > LAST_TURNS:
        try:
            check_fits(book)
        except TooLargeError as error:
            raise TooLargeError(f"{error} Or grade only the last few turns.") from None
    return min(turns, book.n_boxes)


class WinRegrets:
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


# These describe an agent, and not a pair.
_OF_THE_AGENT = "model_based", "illegal_move_rate", "unreadable_reply_rate", "reused_replies"


def count_league_games(games: int, players: int) -> int:
    total = players * (players - 1) * count_deals(games, 2)
    if total > MAX_GAMES:
        raise InputError(f"games × pairs must be at most {MAX_GAMES:,}, not {total:,}.")
    return total


def _add_from(first_game: int, add_rows: AddRows, rows: Iterable[Sequence[Any]]) -> None:
    add_rows([first_game + game, *rest] for game, *rest in rows)


def play_league(
    players: Sequence[Player],
    rules: Rules,
    games: int,
    seed: int,
    on_progress: OnProgress,
    add_rows: AddRows | None,
    adjust: bool,
    regret_turns: int,
) -> dict[str, Any]:
    """Play `games` games for each pair, and return the summary."""
    deals, pairs = count_deals(games, 2), {}
    # An agent's duels share their deals, so one sample is a deal's mean over all its rivals.
    means = np.zeros((len(players), len(Samples._fields), deals), np.float32)
    for number, pair in enumerate(combinations(range(len(players)), 2)):
        duel = play_duel(
            [players[agent] for agent in pair],
            rules,
            games,
            seed,
            on_progress=on_progress,
            add_rows=add_rows and partial(_add_from, 2 * deals * number, add_rows),
            adjust=adjust,
            regret_turns=regret_turns,
        )
        summary = duel.summary()
        sides = zip(pair, pair[::-1], duel.samples(), summary["agents"], strict=True)
        for agent, rival, samples, figures in sides:
            means[agent] += np.stack(samples) / (len(players) - 1)
            names = {"name": players[agent].name, "rival": players[rival].name}
            pairs[agent, rival] = names | {k: figures[k] for k in figures if k not in _OF_THE_AGENT}
    return {key: summary[key] for key in ("rules", "games", "seed", "regret_turns")} | {
        "agents": [
            agent_figures(player, Samples(*own), adjust, regret_turns > 0)
            for player, own in zip(players, means, strict=True)
        ],
        "pairs": [pairs[pair] for pair in sorted(pairs)],
    }


def duel(
    agents: Agents,
    games: int = USUAL_GAMES,
    seed: int = 0,
    rules: RulesLike | None = None,
    on_progress: OnTotals | None = None,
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
    check_type("adjust", adjust, bool | np.bool_, "True or False")
    check_type("pairs", pairs, bool | np.bool_, "True or False")
    seed, named = whole_number("seed", seed, 0, MAX_SEED), listed_agents(agents)
    if pairs and not 2 <= len(named) <= MAX_AGENTS:
        raise InputError(
            f"A league needs from 2 to {MAX_AGENTS} agents, not {len(named)}. For one of a run's "
            f"checkpoints, train with --set keep_checkpoints=N, and name RUN/{KEPT_FOLDER}."
        )
    size = len(named)
    total = count_league_games(games, size) if pairs else count_deals(games, size) * size
    count = counter(total, on_progress)
    stated = None if rules is None else resolve_rules(rules)
    rules = stated or shared_rules(one for _, one in named)
    if regret_turns is None and not adjust:  # the caller wants speed
        regret_turns = 0
    turns = graded_turns(regret_turns, rules, 2 if pairs else size)
    players, _ = load_players(named, stated, seed, illegal_action, trust_code)
    outputs.protect(files_of(named))
    with csv_file(outputs.file("csv", csv), duel_columns(rules), outputs.write) as add:
        if pairs:
            result = play_league(players, rules, games, seed, count, add, bool(adjust), turns)
        else:
            result = play_duel(
                players,
                rules,
                games,
                seed,
                on_progress=count,
                add_rows=add,
                adjust=bool(adjust),
                regret_turns=turns,
            ).summary()
    return ResultDict(result, duel_blocks)
