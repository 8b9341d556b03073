import json
import random
from itertools import product

import numpy as np
import pytest

from any_game import HOUSE, HUGE, made_up_game
from helpers import yahtzee
from yahtzee_agents import duel, load_agent
from yahtzee_agents.evaluation import control_variate as win_estimators
from yahtzee_agents.evaluation.control_variate import (
    TacticianEstimator,
    WinEstimator,
    adjusted_wins,
    control_variate_weights,
    estimator_for,
    turn_luck,
)
from yahtzee_agents.evaluation.duels import play_duel
from yahtzee_agents.evaluation.statistics import adjusted_rate_of, mean_of
from yahtzee_agents.evaluation.tables import duel_blocks
from yahtzee_agents.players.protocol import Player, play_turns
from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rules import resolve_rules

TINY = resolve_rules("tiny")


def seated(names, rules=TINY):
    return [Player(name, load_agent(name, rules, seed=0)) for name in names]


def tables(rules, players):
    """The cards before each turn of a game of random moves, with the mover's first."""
    games, player = Games(1, rules, players), seated(["random"], rules)[0]
    games.seed(1)
    games.restart()
    for _, seat in product(rules.boxes, range(players)):
        cards = games.states[0][:, [engine.FILLED, engine.UPPER, engine.BONUSES_LEFT, engine.SCORE]]
        yield games.book, np.roll(cards, -seat, axis=0)
        play_turns(games, seat, player)


@pytest.mark.parametrize("kind", [WinEstimator, TacticianEstimator])
@pytest.mark.parametrize(("game", "players"), [("tiny", 2), ("tiny", 3), (1, 8), (2, 2), (3, 3)])
def test_the_luck_of_every_roll_onto_every_keep_averages_exactly_zero(kind, game, players):
    rules = TINY if game == "tiny" else made_up_game(random.Random(game), 2, 4, game, game - 1, 3)
    estimator, most = kind(rules), 0
    for book, cards in tables(rules, players):
        throws = [
            (left, keep, book.hands.roll_number(kept + more))
            for left in range(rules.rolls)
            for keep, kept in enumerate(book.hands.keeps)
            for more in product(range(1, rules.faces + 1), repeat=rules.dice - len(kept))
        ]
        left, keep, roll = np.array(throws).T
        keeps, rolls = np.full((2, len(throws), rules.rolls), engine.NO_DICE)
        keeps[np.arange(len(throws)), left], rolls[np.arange(len(throws)), left] = keep, roll
        luck = turn_luck(book, estimator, cards[:, None].repeat(len(throws), axis=1), keeps, rolls)
        for own in luck:
            np.testing.assert_allclose(np.bincount(keep * rules.rolls + left, own), 0, atol=1e-5)
        np.testing.assert_allclose(luck.sum(axis=0), 0, atol=1e-9)
        most = max(most, luck.max())
    assert most > 0.02


@pytest.mark.slow
@pytest.mark.parametrize("fewest_games", [0, 10**9], ids=["tactician's estimate", "the curve"])
@pytest.mark.parametrize(
    "names", [("optimal", "greedy"), ("random", "expert"), ("tactician", "random", "greedy")]
)
def test_the_adjusted_win_rate_agrees_with_the_raw_one(names, fewest_games, monkeypatch):
    monkeypatch.setattr(win_estimators, "FEWEST_GAMES", fewest_games)
    played = play_duel(seated(names), TINY, 6000, seed=5)
    agents = played.summary()["agents"]
    assert sum(agent["adjusted_win_rate"] for agent in agents) == pytest.approx(1)
    for agent, luck in zip(agents, played.luck, strict=True):
        mean, interval = mean_of(luck)
        assert abs(mean) < np.ptp(interval) < 0.04  # four standard errors
        assert abs(agent["adjusted_win_rate"] - agent["win_rate"]) < np.ptp(agent["ci95"])
        # `random` loses almost whatever it rolls, so it has little luck to take out.
        narrowing = 1.02 if "random" in names else 0.7
        assert np.ptp(agent["adjusted_ci95"]) < narrowing * np.ptp(agent["ci95"])


@pytest.mark.slow
def test_short_duels_are_unbiased_and_their_intervals_cover_the_true_rate():
    played = play_duel(seated(["optimal", "greedy"]), TINY, 20_000, seed=6)
    truth = played.summary()["agents"][0]["adjusted_win_rate"]
    parts = zip(np.hsplit(played.wins, 100), np.hsplit(played.luck, 100), strict=True)
    short = [adjusted_rate_of(wins[0], next(adjusted_wins(wins, luck))) for wins, luck in parts]
    assert np.mean([rate for rate, _ in short]) == pytest.approx(truth, abs=0.001)
    assert np.mean([low < truth < high for _, (low, high) in short]) >= 0.9


def test_a_deals_own_dice_do_not_affect_its_control_variate_weight():
    luck, noise = np.random.default_rng(0).normal(size=(2, 1, 40)) * [[1], [-1]]
    wins = luck / 2 + noise / 10
    before = control_variate_weights(wins, luck)
    assert before @ [1, -1] == pytest.approx(np.tile([0.5, -0.5], (16, 1)), abs=0.05)
    wins[:, 7], luck[:, 7] = [3, -3], [-2, 2]
    after = control_variate_weights(wins, luck)
    assert (after == before).all(axis=(1, 2)).nonzero()[0].tolist() == [7]


def test_the_control_variate_adds_no_variance_to_a_one_sided_duel():
    expert = duel(["expert", "random"], 60)["agents"][0]
    assert (expert["win_rate"], expert["adjusted_win_rate"]) == (1, 1)
    assert expert["adjusted_ci95"] == expert["ci95"] == pytest.approx([0.8653, 1], abs=1e-4)


@pytest.mark.parametrize("players", [2, 3, 8])
def test_identical_agents_stay_even(players):
    for agent in duel(["greedy"] * players, 100, rules="tiny")["agents"]:
        figures = [agent["adjusted_win_rate"], *agent["adjusted_ci95"]]
        assert figures == pytest.approx([1 / players] * 3, abs=1e-6)


def test_one_deal_has_no_interval():
    agent = duel(["random", "greedy"], 1, rules="tiny")["agents"][0]
    assert (agent["adjusted_win_rate"], agent["adjusted_ci95"]) == (agent["win_rate"], None)


def test_the_size_of_a_batch_changes_nothing(monkeypatch):
    whole = duel(["expert", "greedy"], 300, rules="tiny")["agents"][0]
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 70)
    parts = duel(["expert", "greedy"], 300, rules="tiny")["agents"][0]
    assert parts["adjusted_ci95"] == pytest.approx(whole["adjusted_ci95"])


@pytest.mark.slow
@pytest.mark.parametrize("game", [HOUSE, HUGE], ids=["house", "huge"])
def test_the_control_variate_works_in_any_game(game):
    agent = duel(["expert", "greedy"], 120, rules=Rules(**game))["agents"][0]
    assert np.ptp(agent["adjusted_ci95"]) < 0.8 * np.ptp(agent["ci95"])


def test_only_a_long_duel_or_a_tacticians_builds_the_table():
    def estimator(rules, names, games):
        return type(estimator_for(rules, seated(names, rules), games))

    assert (
        estimator(Rules(), ["random"] * 2, 2000)
        is estimator(TINY, ["random"] * 2, 999)
        is WinEstimator
    )
    assert estimator(TINY, ["random"] * 2, 1000) is TacticianEstimator
    assert estimator(TINY, ["random", "tactician"], 2) is TacticianEstimator
    assert estimator(Rules(**HUGE), ["random"] * 2, 10**8) is WinEstimator


def test_the_table_shows_the_adjusted_rate_and_explains_one_past_100():
    command = "duel", "expert", "greedy", "--rules", "tiny", "--games", 200
    result, printed = json.loads(yahtzee(*command, "--json").out), yahtzee(*command).out
    assert f"{100 * result['agents'][0]['adjusted_win_rate']:.2f} ±" in printed
    assert "can pass 0 or 100" not in printed
    result["agents"][0]["adjusted_win_rate"] = 1.002
    assert all(words in str(list(duel_blocks(result))) for words in ("100.20", "can pass 0 or 100"))


def test_a_duel_without_the_adjustment_plays_the_same_games():
    game = {"rules": "tiny", "regret_turns": "all"}
    both, raw = (duel(["expert", "greedy"], 40, adjust=on, **game) for on in (True, False))
    none = {"adjusted_win_rate": None, "adjusted_ci95": None}
    assert raw["agents"] == [agent | none for agent in both["agents"]] != both["agents"]
    out = yahtzee("duel", "expert", "greedy", "--rules", "tiny", "--games", 4, "--no-adjust").out
    assert "Order of play" in out
    assert "Adjusted:" not in out
